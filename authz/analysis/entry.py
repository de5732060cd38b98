"""What is known about one program, as data. docs/commands.md describes the format."""

import re
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from authz.access import Effect

Language = Literal["shell", "python", "javascript", "perl", "ruby", "php", "sql"]


class Use(StrEnum):
    """What a program does with an operand, or with an option's value."""

    FLAG = "flag"
    TEXT = "text"
    ATTACHED = "attached"
    CONTENT = "content"
    MENTION = "mention"
    READ = "read"
    READ_TREE = "read-tree"
    SEARCH = "search"
    UPLOAD = "upload"
    WRITE = "write"
    TOUCH = "touch"
    TOUCH_TREE = "touch-tree"
    WRITE_INTO = "write-into"
    EDIT = "edit"
    MAKE_DIRECTORY = "make-directory"
    DELETE = "delete"
    DELETE_TREE = "delete-tree"
    DIRECTORY = "directory"
    URL = "url"
    HOST = "host"
    COMMAND = "command"
    REMOTE = "remote"
    SHELL = "shell"
    JOINED = "joined"
    CODE = "code"
    SCRIPT = "script"
    MODULE = "module"
    ARGUMENTS = "arguments"


class _Behaviour(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    options: dict[str, Use] = Field(default_factory=dict)
    """Keyed by an option's spellings, such as `-o --output`. The last is its normal one."""

    operands: tuple[Use, ...] = ()
    """By position. The last holds for all that follow."""

    effects: frozenset[Effect] = frozenset()
    credential: str = ""
    output: Literal["unknown", "nothing", "download", "lines", "pieces", "name", "settings"] = "unknown"

    writes: tuple[str, ...] = ()
    """Files that it changes though no argument names them. `~` is home."""

    keeps_input: bool = False
    """Whether its standard input ends up in a file or a store of secrets."""

    @field_validator("options")
    @classmethod
    def _spelled_as_options(cls, options: dict[str, Use]) -> dict[str, Use]:
        for spellings in options:
            if not re.fullmatch(r"[-+]\S+(?: [-+]\S+)*", spellings):
                raise ValueError(f"`{spellings}` is not a list of options such as `-o --output`")
        return options


class Rule(_Behaviour):
    """Behaviour that holds when all of the conditions given do."""

    command: str = ""
    """The leading operands. Each word is a pattern or `a|b`, and `**` is any number of words."""

    flags: frozenset[str] = frozenset()
    """One of these is given: `--force`, or with a pattern for its value, `--method=DELETE`."""

    unless: frozenset[str] = frozenset()
    env: frozenset[str] = frozenset()
    """The command sets one of these variables, or changes its value."""


class ProgramEntry(_Behaviour):
    aliases: tuple[str, ...] = ()

    subcommands: int = Field(default=0, ge=0, le=4)
    """How many leading operands name the subcommand."""

    long_options: bool = False
    """Whether `-name` is one option, as Go programs read it, and not four."""

    abbreviations: bool = False
    """Whether any unambiguous beginning of a long option stands for it."""

    dry_run: frozenset[str] = frozenset()
    """Flags with which the program only says what it would do."""

    language: Language | None = None
    """What its `code`, its `script` and otherwise its standard input are written in."""

    rules: tuple[Rule, ...] = ()
