"""Changes as unified diffs."""

from collections.abc import Iterator

from enforcement.ledger import records
from enforcement.ledger.lines import Hunk, hunks
from enforcement.ledger.records import Record
from enforcement.ledger.states import State
from enforcement.ledger.store import Store

CONTEXT = 3
MAX_BYTES = 1 << 20
MAX_TOTAL = 4 << 20


def between(store: Store, name: str, before: State | None, after: State | None) -> str:
    """Raises StoreError if a copy is damaged."""
    lines = []
    if before and after and before[:2] != after[:2]:
        lines.append(f"{name}: {before.kind} {before.mode:o} becomes {after.kind} {after.mode:o}\n")
    old, new = (store.copy(state.hash) if state and state.hash else b"" for state in (before, after))
    if old == new:
        made = after if before is None else before if after is None else None
        return "".join(lines) if made is None else f"{name}: {made.kind} {'created' if after else 'deleted'}\n"
    if b"\0" in old + new or max(len(old), len(new)) > MAX_BYTES:
        return "".join([*lines, f"{name}: {len(old):,} bytes become {len(new):,}, binary or too long to show\n"])
    lines += [f"--- {f'a/{name}' if before else '/dev/null'}\n", f"+++ {f'b/{name}' if after else '/dev/null'}\n"]
    lines += (
        line.decode(errors="replace") for line in _unified(*(data.splitlines(keepends=True) for data in (old, new)))
    )
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _unified(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    groups: list[list[Hunk]] = []
    for hunk in hunks(old, new):
        if not groups or hunk.start - groups[-1][-1].end > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(hunk)
    shift = 0
    for group in groups:
        start, end = max(0, group[0].start - CONTEXT), min(len(old), group[-1].end + CONTEXT)
        size = end - start + sum(len(hunk.lines) - hunk.end + hunk.start for hunk in group)
        yield b"@@ -%d,%d +%d,%d @@\n" % (start + (end > start), end - start, start + shift + (size > 0), size)
        shift += size - end + start
        for hunk in [*group, Hunk(end, end, ())]:
            for sign, shown in (
                (b" ", old[start : hunk.start]),
                (b"-", old[hunk.start : hunk.end]),
                (b"+", hunk.lines),
            ):
                yield from (sign + line for line in shown)
            start = hunk.end


def joined(store: Store, changes: list[tuple[str, State | None, State | None]]) -> str:
    parts: list[str] = []
    length = 0
    for position, change in enumerate(changes):
        if length > MAX_TOTAL:
            return "".join([*parts, f"and {len(changes) - position} more paths, too many to show\n"])
        parts.append(between(store, *change))
        length += len(parts[-1])
    return "".join(parts)


def of_record(store: Store, record: Record) -> str:
    restorable = {name: entry for name, entry in record["paths"].items() if entry["restorable"]}
    return joined(store, [(name, *records.sides(entry)) for name, entry in restorable.items()])
