"""The records in a query's context that only some actions have. The schema says what each field means."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from authz.policy.query import Attributes, hashable


class Launch(NamedTuple):
    tier: str = ""
    model: str = ""
    effort: str = ""
    mode: str = ""
    leased: bool = False
    workers: int = 0
    task_writers: int = 0
    free_memory_mb: int = 0
    free_disk_mb: int = 0
    load_percent: int = 0


class Request(NamedTuple):
    verb: str = ""
    seconds: int = 0
    full_access: bool = False
    lock_kind: str = ""
    lock_mode: str = ""
    leased: bool = False
    borrowed_percent: int = 0
    project_wide: bool = False
    confirmations: int = 0


class TaskFacts(NamedTuple):
    state: str = ""
    to: str = ""
    outcome: str = ""
    risk: str = ""
    branch: str = ""
    own: bool = False
    developer: bool = False
    rounds: int = 0
    held: bool = False
    drift: int = 0
    touched: frozenset[str] = frozenset()
    changed: int = 0
    outside_scope: int = 0
    unseen: int = 0
    gate_file: bool = False
    passed: frozenset[str] = frozenset()
    gates_missing: int = 0
    checks_missing: int = 0
    items_unchecked: int = 0
    blocking_findings: int = 0
    artifacts_missing: int = 0
    open_approvals: int = 0
    tests_lost: int = 0
    overdue_debts: int = 0
    edited: int = 0
    on_target: bool = False


RECORDS: dict[str, Any] = {"launch": Launch, "request": Request, "task": TaskFacts}


def about(**records: Mapping[str, object]) -> tuple[tuple[str, Attributes], ...]:
    """For `Context.about`."""
    return tuple((name, hashable(RECORDS[name](**facts)._asdict())) for name, facts in records.items())
