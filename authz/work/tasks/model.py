"""A task, and how each event changes it. Nothing else does, so its state can always be rebuilt."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from authz.policy.config import Word
from authz.policy.documents import Document, OneOrMore
from authz.work.fields import Path, Said
from authz.work.models import Fact
from authz.work.scopes import Scope

State = Literal[
    "proposed", "approved", "implementing", "retesting", "verified_in_workspace", "integrated", "verified",
    "blocked", "leftover", "cancelled",
]  # fmt: skip
Outcome = Literal["product_failed", "environment_blocked", "needs_decision", "worker_lost", "acceptance_invalid"]

FINAL = frozenset(["verified", "leftover", "cancelled"])
MAX_PATHS = 1000


class Proposal(Document):
    version: Literal["1", 1] = 1
    objective: Said
    write: Annotated[Scope, Field(min_length=1), OneOrMore]
    forbidden: Annotated[Scope, OneOrMore] = ()
    gates: Annotated[tuple[Word, ...], OneOrMore] = Field(min_length=1, max_length=50)
    acceptance: dict[Word, Said] = Field(min_length=1, max_length=100)
    risk: Literal["low", "normal", "high"] = "normal"
    artifacts: Annotated[tuple[Path, ...], OneOrMore] = Field((), max_length=50)
    target: Annotated[str, Field(pattern=r"^\w[\w./-]*$", max_length=200)] = "main"
    files: PositiveInt = Field(10, le=100_000)
    hours: PositiveInt = Field(24, le=8784)


class Evidence(Document):
    by: str
    time: datetime
    tree: str
    worktree: str
    service: str = ""


class Run(Evidence):
    passed: bool
    status: int
    count: int | None
    definition: str
    output_digest: str
    artifacts: dict[str, str]
    note: str = ""


class Result(Document):
    passed: bool
    evidence: str


class Report(Evidence):
    results: dict[str, Result]


class Review(Evidence):
    by_human: bool
    blocking: tuple[str, ...]
    notes: tuple[str, ...]


class Pin(Document):
    id: str
    revision: int
    digest: str
    checks: tuple[str, ...]
    text: str


class Drift(NamedTuple):
    signals: dict[str, tuple[int, str]]
    """Each one's points, and why."""

    @property
    def score(self) -> int:
        return sum(points for points, _ in self.signals.values())

    @property
    def action(self) -> str:
        score = self.score
        return "continue" if score < 20 else "annotate" if score < 40 else "replan" if score <= 60 else "stop and ask"


class Event(Document):
    version: Literal[1] = 1
    task: str
    seq: int
    workspace: str
    time: datetime
    actor: str
    kind: str
    reason: str = ""
    data: dict[str, Any]


class Task(Fact):
    seq: int = 0
    state: State = "proposed"
    reason: str = ""
    proposal: Proposal
    digest: str
    proposed_by: str
    policy_version: str = ""

    worktree: str = ""
    branch: str = ""
    base: str = ""
    environment: dict[str, str] = Field(default_factory=dict)
    baseline: dict[str, int] = Field(default_factory=dict)

    attempt: int = 1
    rounds: int = 0
    developers: tuple[str, ...] = ()
    pins: dict[str, Pin] = Field(default_factory=dict)

    holds: dict[str, str] = Field(default_factory=dict)
    touched: tuple[str, ...] = ()

    # What no human has looked at since the task started or was resumed.
    unseen: tuple[str, ...] = ()
    outside: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    signals: tuple[str, ...] = ()

    seen: dict[str, str] = Field(default_factory=dict)
    """The files that one has looked at, each with the hash of its contents."""

    runs: dict[str, Run] = Field(default_factory=dict)
    reports: dict[str, Report] = Field(default_factory=dict)
    reviews: tuple[Review, ...] = ()
    waived: tuple[str, ...] = ()
    verified_tree: str = ""
    integrated_at: str = ""

    @property
    def passed(self) -> frozenset[str]:
        return frozenset(name for name, run in self.runs.items() if run.passed)

    @property
    def tests_lost(self) -> dict[str, int]:
        """By gate."""
        lost = {name: self.baseline.get(name, 0) - (run.count or 0) for name, run in self.runs.items() if run.passed}
        return {name: count for name, count in lost.items() if count > 0}

    @property
    def drift(self) -> Drift:
        outside, refused, expected = len(self.outside), len(self.refused), self.proposal.files
        over, lost = len(self.unseen) - expected, sum(self.tests_lost.values())
        signals = {
            "scope": (min(20 * outside + 5 * refused, 40), f"{outside} files changed outside it, {refused} refused"),
            "dependency": (20 * ("dependency" in self.signals), "dependencies have changed"),
            "test": (25 * (lost > 0), f"{lost} tests fewer than at the start"),
            "file": (min(15 * over // expected, 15), f"{len(self.unseen)} files changed, {expected} expected"),
        }
        return Drift({name: signal for name, signal in signals.items() if signal[0] > 0})


class Debt(Fact):
    task: str
    gate: str
    scope: tuple[str, ...]
    owner: str
    due: date
    reason: str


def _union(before: tuple[str, ...], more: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*before, *more]))[:MAX_PATHS]


def applied(task: Task | None, event: Event) -> Task:
    data = event.data
    if task is None:
        first = {"proposal": data["proposal"], "digest": data["digest"], "proposed_by": event.actor}
        task = Task(id=event.task, workspace=event.workspace, created=event.time, **first)
    changes = _changes(task, event) | {"seq": event.seq}
    if "knowledge" in data:
        # Whoever only checks an attempt adds to what it began with.
        kept = task.pins if event.kind == "joined" and not data["develops"] else {}
        changes["pins"] = kept | {pin["id"]: Pin(**pin) for pin in data["knowledge"]}
    if (state := data.get("to", task.state)) != task.state:
        changes |= {"state": state, "reason": event.reason, "ended": state if state in FINAL else ""}
    return task.but(**changes)


def _changes(task: Task, event: Event) -> dict[str, object]:  # noqa: C901, PLR0911 - one an event
    data = event.data
    match event.kind:
        case "proposed":
            proposal = {"proposal": Proposal(**data["proposal"]), "digest": data["digest"], "proposed_by": event.actor}
            return proposal | {"reports": {}, "waived": (), "verified_tree": "", "policy_version": ""}
        case "approved":
            return {"policy_version": data["policy_version"]}
        case "started":
            return {name: data[name] for name in ("worktree", "branch", "base", "environment", "baseline")}
        case "joined":
            return {"developers": _union(task.developers, [data["worker"]] * data["develops"])}
        case "attempted":
            return {"attempt": task.attempt + 1, "rounds": task.rounds + (data["outcome"] == "product_failed")}
        case "changed" | "inspected":
            fresh = task.but(unseen=(), outside=()) if event.kind == "inspected" else task
            lists = {name: _union(getattr(fresh, name), data[name]) for name in ("unseen", "outside", "refused")}
            return {**lists, "branch": data.get("branch", task.branch), "base": data.get("base", task.base)}
        case "held":
            signals, touched = _union(task.signals, data["signals"]), _union(task.touched, list(data["holds"]))
            return {"holds": task.holds | data["holds"], "signals": signals, "touched": touched}
        case "resumed":
            cleared = dict.fromkeys(["unseen", "outside", "refused", "signals"], ())
            baseline = {name: count - task.tests_lost.get(name, 0) for name, count in task.baseline.items()}
            return {**cleared, "holds": {}, "seen": data["seen"], "baseline": baseline}
        case "gate-ran":
            return {"runs": task.runs | {data["gate"]: Run(**data["run"])}}
        case "reported":
            return {"reports": task.reports | {event.actor: Report(**data["report"])}}
        case "reviewed":
            others = (review for review in task.reviews if review.by != event.actor)
            return {"reviews": (*others, Review(**data["review"]))}
        case "waived":
            return {"waived": _union(task.waived, [data["gate"]])}
    return {name: data[name] for name in ("verified_tree", "integrated_at") if name in data}
