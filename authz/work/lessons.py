"""The lessons in `knowledge.yaml`, and those that wait to get there."""

import re
from datetime import date
from typing import Annotated, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, StringConstraints, model_validator

from authz.errors import PolicyError
from authz.policy.config import Word
from authz.policy.documents import Document, OneOrMore, read_yaml
from authz.redact import redact
from authz.work import scopes
from authz.work.fields import Path
from authz.work.models import Fact

MAX_BYTES = 1 << 20


def _without_secrets(text: str) -> str:
    if found := re.search(r"\[redacted:([\w-]+)", redact(text.replace("[redacted:", ""))):
        raise ValueError(f"it holds a secret or personal data ({found[1]}): take that out")
    return text


_Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000), AfterValidator(_without_secrets)
]


class Lesson(Document):
    id: Word
    revision: PositiveInt = 1
    kind: Literal["guardrail", "pitfall", "verification"]
    text: _Text
    scope: Annotated[scopes.Scope, OneOrMore] = ()
    """Empty for the whole project."""

    topic: Word | None = None
    """Two lessons on one topic conflict where their scopes overlap."""

    checks: Annotated[tuple[Word, ...], OneOrMore] = Field((), max_length=20)
    paths: tuple[Path, ...] = Field((), max_length=50)
    dependencies: tuple[Path, ...] = Field((), max_length=50)
    basis: Word | None = None
    """A digest of `paths` and `dependencies` as they were committed when it was activated."""

    provenance: _Text
    review: date

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if self.kind == "verification" and not self.checks:
            raise ValueError("a verification needs `checks`")
        return self

    def applies_to(self, scope: tuple[str, ...]) -> bool:
        return not self.scope or scopes.overlap(self.scope, scope)

    def conflicts_with(self, other: "Lesson") -> bool:
        if self.id == other.id:
            return self.revision == other.revision
        return (
            self.topic is not None and self.topic == other.topic and (not other.scope or self.applies_to(other.scope))
        )


class Candidate(Fact):
    lesson: Lesson
    author: str
    task: str = ""
    confirmations: dict[str, str] = Field(default_factory=dict)


class _File(Document):
    version: Literal["1"]
    entries: Annotated[tuple[Lesson, ...], BeforeValidator(lambda given: given or ())] = ()


def parse(text: str, path: str) -> list[Lesson]:
    """The highest revision of each. Raises PolicyError for a malformed file, and for lessons that conflict."""
    file, line_of = read_yaml(_File, text, path)
    entries = list(enumerate(file.entries if file else ()))
    latest = {lesson.id: lesson.revision for _, lesson in sorted(entries, key=lambda entry: entry[1].revision)}
    current = [(position, lesson) for position, lesson in entries if lesson.revision == latest[lesson.id]]
    for count, (position, lesson) in enumerate(current):
        if other := next((one for _, one in current[:count] if one.conflicts_with(lesson)), None):
            cause = (
                f"is there twice at revision {lesson.revision}"
                if other.id == lesson.id
                else f"conflicts with `{other.id}`, on the topic `{lesson.topic}`"
            )
            raise PolicyError(f"`{lesson.id}` {cause}", path, line_of(("entries", position)))
    return [lesson for _, lesson in current]


def extended(text: str, lesson: Lesson, path: str) -> str:
    """The text with one more entry at its end, so that comments and earlier revisions stay."""
    if not parse(text, path):
        comments = [line for line in text.splitlines() if line.lstrip().startswith("#")]
        text = "\n".join([*comments, "version: 1", "entries:"])
    indent = found[1] if (found := re.search(r"^( *)- ", text, re.MULTILINE)) else "  "
    entry = lesson.model_dump(mode="json", exclude_defaults=True) | {"revision": lesson.revision}
    block = yaml.safe_dump([entry], sort_keys=False, allow_unicode=True, width=120)
    result = text.rstrip() + "\n" + "".join(f"{indent}{line}\n" for line in block.rstrip("\n").split("\n"))
    try:
        if lesson in parse(result, path):
            return result
    except PolicyError:
        pass
    raise PolicyError("cannot be added to: make `entries` its last key, with one `- ` for each entry", path)
