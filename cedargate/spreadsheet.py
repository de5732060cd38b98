"""Records as CSV. No cell is one that a spreadsheet would take for a formula."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from authz.text import one_line

COLUMNS = (
    *("id", "time", "kind", "verdict", "observed", "outcome", "rules", "policy_version", "approval", "approver"),
    *("user", "hostname", "host", "subagent_kind", "session", "workspace", "repository", "commit"),
    *("tool", "operations", "failure", "summary", "machine_name"),
)


def row(record: dict[str, Any]) -> list[str]:
    flat = record | {"rules": ", ".join(rule["id"] for rule in record.get("rules", ())), "operations": call(record)}
    return [str(flat.get(name, "")) for name in COLUMNS]


def call(record: dict[str, Any]) -> str:
    """What a call asked for, in a line."""
    inside, operations = record.get("workspace", "") + "/", record.get("operations", ())
    return "; ".join(f"{one['kind']} {one['target'].removeprefix(inside)}".strip() for one in operations)


def write(file: TextIO, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Every cell is quoted, as some spreadsheets split at `;` too."""
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(headings)
    writer.writerows(map(_inert, cells) for cells in rows)


def _inert(cell: str) -> str:
    text = one_line(cell)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else text
