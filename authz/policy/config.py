"""A layer's `config.toml`."""

from typing import Annotated, Literal

from pydantic import Field, HttpUrl, PositiveInt, StringConstraints

from authz.analysis.entry import ProgramEntry
from authz.policy.documents import Document

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00\n]*$")]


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

    roles: dict[str, tuple[Text, ...]] = Field(default_factory=dict)
    """The OS users who hold each approver role."""
