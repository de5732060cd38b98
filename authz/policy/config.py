"""A layer's `config.toml`."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, HttpUrl, PositiveInt, Strict, StringConstraints

from authz.analysis.entry import ProgramEntry
from authz.policy.documents import Document

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00\n]*$")]
Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Amount = Annotated[int, Field(gt=0, le=10**15)]


class Rewrite(Document):
    id: Text
    match: Text
    """The leading words of a simple command."""

    replace: Text
    reason: str = ""


class Profile(Document):
    """How an unattended run treats an ask."""

    on_ask: Literal["deny", "abort"] = "deny"


class Approvals(Document):
    webhook: HttpUrl | None = None


class Retention(Document):
    """How many days a record's body is kept."""

    days: PositiveInt = Field(default=180, le=36500)
    refusal_days: PositiveInt = Field(default=365, le=36500)


class Sandbox(Document):
    reserve: tuple[Text, ...] = ()
    """Protected paths, below the workspace, that get a placeholder although `ls` would show it."""


class Ledger(Document):
    enabled: bool = True
    days: PositiveInt = Field(90, le=36_500)
    megabytes: PositiveInt = Field(2048, le=1 << 30)
    file_megabytes: PositiveInt = Field(16, le=512)


class WorkerProfile(Document):
    """All that a project may say of how a worker starts."""

    role: Word
    host: Word
    tier: Word
    model: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:/-]{0,127}$")]
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    mode: Literal["read-only", "workspace-write"] = "read-only"


class Launcher(Document):
    directories: tuple[Annotated[str, StringConstraints(pattern=r"^~?/[^\x00\n:]*$")], ...] = ()
    """Where hosts are installed, beside the usual places."""


class Budget(Document):
    each: Annotated[Amount, Strict()] | None = None
    """For one task, or one worker outside any."""

    pool: Annotated[Amount, Strict()] | None = None

    def within(self, other: "Budget") -> "Budget":
        pairs = (self.each, other.each), (self.pool, other.pool)
        each, pool = (min(filter(None, pair), default=None) for pair in pairs)
        return Budget(each=each, pool=pool)


def _reported(kind: str) -> str:
    if kind == "calls":
        raise ValueError("calls are counted on each machine, and cannot be shared")
    return kind


class Shared(Document):
    """The locks and pools that a hub keeps for its whole fleet."""

    locks: frozenset[Annotated[str, StringConstraints(pattern=r"^(resource|contract|data|environment):\S(.*\S)?$")]] = (
        frozenset()
    )
    pools: dict[Annotated[Word, AfterValidator(_reported)], Amount] = Field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.locks or self.pools)

    @property
    def budgets(self) -> dict[str, Budget]:
        return {kind: Budget(pool=amount) for kind, amount in self.pools.items()}


def _counting(pattern: str) -> str:
    try:
        if re.compile(pattern).groups == 1:
            return pattern
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    raise ValueError("it needs exactly one group, around the number")


class Check(Document):
    """A gate."""

    argv: tuple[Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")], ...] = Field(min_length=1)
    count: Annotated[str, AfterValidator(_counting)] | None = None
    """Finds the number of tests in its output."""

    writes: tuple[Text, ...] = ()
    service: str = ""
    minutes: PositiveInt = Field(15, le=240)


class Config(Document):
    version: Literal[1] = 1
    mode: Literal["enforce", "observe"] | None = None
    roots: tuple[Text, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    programs: dict[str, ProgramEntry] = Field(default_factory=dict)
    retention: Retention | None = None
    profiles: dict[str, Profile] = Field(default_factory=dict)
    approvals: Approvals = Approvals()
    sandbox: Sandbox = Sandbox()
    ledger: Ledger | None = None
    workers: dict[Word, WorkerProfile] = Field(default_factory=dict)
    launcher: Launcher = Launcher()
    budgets: dict[Word, Budget] = Field(default_factory=dict)
    shared: Shared = Shared()
    gates: dict[Word, Check] = Field(default_factory=dict)
    knowledge_characters: PositiveInt | None = None

    roles: dict[str, tuple[Text, ...]] = Field(default_factory=dict)
    """The OS users who hold each approver role."""
