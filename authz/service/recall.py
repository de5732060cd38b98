"""A logged decision as Cedar queries again, with the facts as they were. Nothing here looks at the disk."""

import posixpath
import re
from datetime import datetime
from typing import NamedTuple

from authz.nesting import within
from authz.policy import phrases
from authz.policy.compile import Policy
from authz.policy.query import Agent, Context, Query, Work, hashable
from authz.service.approvals import human
from authz.store.chain import Body

_BLURRED = re.compile(r"\[redacted:|…|\\(?:[xuUn])")
UNKNOWN_SHOWN = "<?>"


class Recalled(NamedTuple):
    agent: Agent
    context: Context
    queries: list[Query]
    """One for each of the record's accesses."""


def recall(record: Body, policy: Policy) -> Recalled:
    """`policy` gives the roles of whoever approved the call."""
    approver = human(policy, record["approver"]) if record.get("approval") and record.get("approver") else None
    now = int(datetime.fromisoformat(record["time"]).timestamp())
    return Recalled(
        Agent(record["host"], *(record.get(key, "") for key in ("subagent_kind", "role", "task"))),
        Context(
            record["tool"],
            now,
            "profile" in record,
            approver,
            record.get("via", ""),
            "",
            Work.of(record.get("work", {})),
        ),
        [_query(access) for access in record["accesses"]],
    )


def _query(access: Body) -> Query:
    attributes = hashable(access["attributes"])
    return Query(access["action"], tuple(access["resource"]), frozenset(map(tuple, access["in"])), attributes)


def blurred(text: str) -> int | None:
    """Where the log's copy of a text starts to differ from what Cedar saw. None if it does not."""
    found = _BLURRED.search(text)
    return found.start() if found else None


def absolute(target: str, record: Body, home: str) -> str:
    """The path that a record shows as `target`."""
    path = home + target[1:] if target.startswith("~/") else posixpath.join(record["workspace"], target)
    return posixpath.normpath(path)


def roots(record: Body) -> list[str]:
    """The worktree that the call was made in, and the project."""
    return [record[key] for key in ("root", "workspace") if key in record]


def exact_glob(target: str, record: Body, home: str) -> str | None:
    """A glob for just this path. None when the log does not have all of it."""
    if blurred(target) is not None or UNKNOWN_SHOWN in target:
        return None
    path = absolute(target, record, home)
    for prefix, base in (*(("", root) for root in roots(record)), ("~/", home)):
        if within(path, base):
            return phrases.exact_glob(prefix + path[len(base) + 1 :] or ".")
    return phrases.exact_glob(path)


def resource_test(access: Body, record: Body, home: str) -> str | None:
    """The narrowest Cedar condition that the access's resource meets. None when it cannot be named."""
    (kind, name), attributes = access["resource"], access["attributes"]
    if kind == "File":
        glob = exact_glob(access["target"], record, home)
        return glob and f"resource in {phrases.entity('Glob', glob)}"
    if group := {"Command": "Program", "Endpoint": "Domain"}.get(kind):
        name = max((name for found, name in access["in"] if found == group), key=len, default="")
    named = {key: attributes[key] for key in ("subcommand", "pushes_to") if attributes.get(key)}
    if not name or any(blurred(text) is not None or UNKNOWN_SHOWN in text for text in (name, *named.values())):
        return None
    member = f"resource {'in' if group else '=='} {phrases.entity(group or kind, name)}"
    return " && ".join([member, *(f"resource.{key} == {phrases.quote(value)}" for key, value in named.items())])
