"""Submitting, confirming and activating lessons, and choosing those that an attempt is given."""

import os
from collections.abc import Sequence
from datetime import date

from authz.errors import InputError, PolicyError
from authz.files import replace_file, without_waiting
from authz.places import PROJECT_LAYER
from authz.policy.layout import KNOWLEDGE
from authz.store.chain import Body
from authz.work import lessons
from authz.work.desk import Desk, RefusedError, verb
from authz.work.fields import Name, Said, digest
from authz.work.lessons import Candidate, Lesson

CHARACTERS = 8000
MAX_CANDIDATES = 200

_ANY_FILE = ("/a name that no scope singles out",)


def pinned(desk: Desk, scope: tuple[str, ...]) -> list[Lesson]:
    """The active lessons for work in this scope, project-wide ones first. Raises PolicyError if they do not fit."""
    found = [lesson for lesson in _active(desk) if lesson.applies_to(scope) and not _staleness(desk, lesson)]
    found.sort(key=lambda lesson: (bool(lesson.scope), lesson.id))
    for lesson in found:
        _check_gates(desk, lesson)
    if (length := len(brief(found))) > (limit := desk.settings.knowledge_characters or CHARACTERS):
        cause = (
            f"the {len(found)} lessons for this work take {length} characters, and `knowledge_characters` is {limit}"
        )
        raise PolicyError(f"{cause}: shorten or narrow them, or raise it", _path(desk))
    return found


def pin(lesson: Lesson) -> Body:
    content = digest(lesson.model_dump(mode="json"))[:16]
    return lesson.model_dump(mode="json", include={"id", "revision", "checks", "text"}) | {"digest": content}


def brief(found: Sequence[Lesson]) -> str:
    lines = [
        f"- {one.kind} `{one.id}`: {one.text}" + f" (gates: {', '.join(one.checks)})" * bool(one.checks)
        for one in found
    ]
    return "\n".join(["This project has learned:", *lines]) if lines else ""


@verb("knowledge.submit")
def submit(desk: Desk, *, lesson: Lesson) -> Body:
    desk.supervised()
    desk.ask("request", desk.standing.task)
    _fitted(desk, lesson)
    if len(desk.sheet.live(Candidate)) >= MAX_CANDIDATES:
        raise InputError(f"{MAX_CANDIDATES} candidates are waiting already")
    candidate = Candidate(**desk.new("c"), lesson=lesson, author=desk.name, task=desk.standing.task)
    desk.note("knowledge-submitted", f"{candidate.id} {lesson.id}", task=candidate.task)
    return desk.sheet.put(candidate).shown()


@verb("knowledge.confirm")
def confirm(desk: Desk, *, candidate: Name, evidence: Said) -> Body:
    found = _waiting(desk, candidate)
    desk.ask("request", desk.standing.task)
    if desk.name == found.author:
        raise RefusedError("its author's word is no independent evidence")
    desk.note("knowledge-confirmed", f"{found.id} {evidence}", task=found.task)
    return desk.sheet.put(found.but(confirmations=found.confirmations | {desk.name: evidence})).shown()


@verb("knowledge.activate")
def activate(desk: Desk, *, candidate: Name) -> Body:
    found = _waiting(desk, candidate)
    # A new revision takes the place of the last, so it reaches as far as either.
    replaced = [one for one in _active(desk) if one.id == found.lesson.id]
    wide = any(one.applies_to(_ANY_FILE) for one in (found.lesson, *replaced))
    desk.ask("request", request={"project_wide": wide, "confirmations": len(found.confirmations)})
    who = f"submitted by {found.author}" + "".join(f", confirmed by {name}" for name in found.confirmations)
    provenance = f"{found.lesson.provenance[:1500]} ({who[:300]}, activated by {desk.name})"
    desk.sheet.put(found.but(ended="activated"))
    return _add(desk, found.lesson.model_copy(update={"provenance": provenance}), found.task)


@verb("knowledge.reject")
def reject(desk: Desk, *, candidate: Name, reason: Said) -> Body:
    found = _waiting(desk, candidate)
    desk.ask("request")
    desk.note("knowledge-rejected", f"{found.id} {reason}", task=found.task)
    return desk.sheet.put(found.but(ended=f"rejected: {reason}")).shown()


@verb("knowledge.renew")
def renew(desk: Desk, *, lesson: Name, review: date) -> Body:
    """A human says that it still holds, for the files as they are committed now."""
    desk.ask("approve")
    _ = desk.sheet
    found = next((one for one in _active(desk) if one.id == lesson), None)
    if found is None:
        raise InputError(f"there is no lesson `{lesson}` in {_path(desk)}")
    return _add(desk, found.model_copy(update={"review": review}), "")


@verb("knowledge.list")
def listed(desk: Desk) -> list[Body]:
    desk.ask("request")
    found = [
        {"version": 1, **one.model_dump(mode="json"), "state": "stale" if why else "active", "why": why}
        for one in _active(desk)
        for why in [_staleness(desk, one)]
    ]
    waiting = [
        {
            "version": 1,
            **one.lesson.model_dump(mode="json"),
            "state": "candidate",
            "why": f"{len(one.confirmations)} confirmed",
        }
        | one.model_dump(include={"author", "confirmations"})
        | {"candidate": one.id}
        for one in desk.view.live(Candidate)
    ]
    return [*found, *waiting]


def _path(desk: Desk) -> str:
    return f"{desk.project}/{PROJECT_LAYER}/{KNOWLEDGE}"


def _text(desk: Desk) -> str:
    try:
        with open(_path(desk), encoding="utf-8-sig", opener=without_waiting) as file:
            text = file.read(lessons.MAX_BYTES + 1)
    except FileNotFoundError:
        if os.path.exists(near := _path(desk).removesuffix("aml") + "ml"):
            raise PolicyError(f"would be ignored: name it `{KNOWLEDGE}`", near) from None
        return ""
    except UnicodeDecodeError:
        raise PolicyError("is not UTF-8 text: save it as UTF-8", _path(desk)) from None
    except OSError as error:
        raise PolicyError(f"cannot be read: {error.strerror}", _path(desk)) from None
    if len(text) > lessons.MAX_BYTES:
        raise PolicyError(f"is over {lessons.MAX_BYTES >> 20} MiB", _path(desk))
    return text


def _active(desk: Desk) -> list[Lesson]:
    return lessons.parse(_text(desk), _path(desk))


def _committed(desk: Desk, lesson: Lesson) -> dict[str, str]:
    paths = [*lesson.paths, *lesson.dependencies]
    return desk.repository.committed(paths) if paths else {}


def _basis(committed: dict[str, str]) -> str | None:
    return digest(committed)[:16] if committed else None


def _staleness(desk: Desk, lesson: Lesson) -> str:
    if lesson.review < desk.view.today:
        return f"its review was due on {lesson.review}"
    if lesson.basis and _basis(_committed(desk, lesson)) != lesson.basis:
        return "its paths or dependencies have changed"
    return ""


def _check_gates(desk: Desk, lesson: Lesson) -> None:
    for name in lesson.checks:
        desk.gate_named(name)


def _fitted(desk: Desk, lesson: Lesson) -> Lesson:
    """As the next revision of its id. Raises InputError if it could not be active."""
    _check_gates(desk, lesson)
    if lesson.review < desk.view.today:
        raise InputError(f"its review date, {lesson.review}, is past")
    active, committed = _active(desk), _committed(desk, lesson)
    if missing := [path for path, contents in committed.items() if not contents]:
        raise InputError(f"`{missing[0]}` is not committed in `{desk.project}`, so it cannot be watched")
    revision = 1 + max((one.revision for one in active if one.id == lesson.id), default=0)
    lesson = lesson.model_copy(update={"revision": revision, "basis": _basis(committed)})
    if other := next((one for one in active if one.conflicts_with(lesson)), None):
        raise InputError(f"it conflicts with `{other.id}` on the topic `{lesson.topic}`: submit a revision of that")
    return lesson


def _add(desk: Desk, lesson: Lesson, task: str) -> Body:
    """The file comes last, and one that has it already is left alone: the commit after it may have been lost."""
    lesson = _fitted(desk, lesson)
    known = next((one for one in _active(desk) if one.model_copy(update={"revision": lesson.revision}) == lesson), None)
    desk.note(
        "knowledge-activated",
        f"{lesson.id} revision {(known or lesson).revision}",
        task=task,
        lesson=pin(known or lesson),
    )
    if known is None:
        replace_file(_path(desk), lessons.extended(_text(desk), lesson, _path(desk)), 0o644)
    return {"version": 1, **(known or lesson).model_dump(mode="json")}


def _waiting(desk: Desk, name: str) -> Candidate:
    found = desk.sheet.get(Candidate, name)
    if found.ended:
        raise InputError(f"candidate `{found.id}` is {found.ended}")
    return found
