"""`policy suggest`, `import` and `diff`. A draft is shown, and saved only when a human accepts it."""

import os
import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

from authz.errors import InputError
from authz.places import Places
from authz.text import encodable
from cedargate.cli import reach, terminal
from cedargate.cli.owning import read_candidate
from cedargate.cli.terminal import AsJson, Yes

_Accept = Annotated[bool, typer.Option("--accept", help="Save the draft, after asking, and record that.")]
_Name = Annotated[str, typer.Option(metavar="WORD", help="The name to save it under.")]


def _offer(draft: dict[str, Any], notes: list[str], *, accept: bool, yes: bool, as_json: bool) -> None:
    """The draft goes to standard output and all else beside it, so that it can be redirected to a file."""
    import hashlib

    from authz.files import replace_file
    from authz.v1.admin_pb2 import RecordDraftRequest
    from cedargate.admin import Admin

    path, text = draft["path"], draft["text"]
    if not as_json or (accept and not yes):
        terminal.say(text, error=as_json)
    for note in notes:
        terminal.say(note, error=True)
    if accept:
        if os.path.lexists(path):
            raise InputError(f"`{path}` exists: remove it, or choose another `--name`")
        terminal.say(f"This saves the draft as {path}. {draft['effect']}", error=True)
        terminal.confirm("Accept it?", yes=yes)
        about = {key: encodable(draft[key]) for key in ("workspace", "path", "origin")}
        request = RecordDraftRequest(sha256=hashlib.sha256(text.encode()).hexdigest(), **about)
        Admin(Places.from_environment()).connection.call("RecordDraft", request)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        replace_file(path, text, 0o644)
    if as_json:
        terminal.emit(draft | {"accepted": accept})
    else:
        terminal.say("Saved." if accept else f"Nothing is saved. `--accept` saves it as {path}.", error=True)


def _checked(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,63}", name):
        raise typer.BadParameter("a name holds only lower-case letters, digits and `-`")
    return name


def suggest(  # noqa: PLR0913 - options
    session: Annotated[str, typer.Argument(help="An agent session's id, from `cedargate log --by session`.")],
    *,
    skill: Annotated[bool, typer.Option("--skill", help="Draft a SKILL.md, not a policy.")] = False,
    name: _Name = "suggested",
    accept: _Accept = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Draft the least that a policy must permit for what one session did in this project."""
    from authz.policy.layout import PROFILES
    from authz.v1.admin_pb2 import RecordFilter
    from cedargate.admin import Admin
    from cedargate.owner import suggest as drafts

    candidate, name = read_candidate(), _checked(name)
    session = reach.session(session)
    wanted = RecordFilter(session=session or "?", workspace=encodable(candidate.project))
    used = drafts.usage(reversed(list(Admin(Places.from_environment()).records(wanted))), candidate.home)
    if not used.calls:
        raise InputError(f"no call of a session `{session}` went through in {candidate.project}")
    if skill:
        path, text = f"{candidate.project}/.claude/skills/{name}/SKILL.md", drafts.skill_draft(used, name)
        effect = "While the skill is in use, its tools run without the host's prompt."
    else:
        path, text = candidate.path(name, PROFILES), drafts.policy_draft(used, name)
        effect = f"It holds for runs with CEDARGATE_PROFILE={name}."
    draft = {
        "workspace": candidate.project,
        "origin": f"session {session}",
        "path": path,
        "text": text,
        "effect": effect,
    }
    left_out = [] if skill else sorted(used.left_out)
    notes = [f"Left out, as the log does not have all of it: {what}" for what in left_out]
    _offer(draft | {"left_out": left_out}, notes, accept=accept, yes=yes, as_json=as_json)


def import_rules(
    file: Annotated[str, typer.Argument(help="A Claude Code settings file.")] = ".claude/settings.json",
    *,
    name: _Name = "imported",
    accept: _Accept = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Draft rules from the `permissions` of a Claude Code settings file, and report those that do not carry over."""
    from cedargate.owner.claude_rules import convert

    candidate = read_candidate()
    try:
        with open(file, encoding="utf-8-sig") as opened:
            text = opened.read()
    except UnicodeDecodeError:
        raise InputError(f"`{file}` is not UTF-8 text: save it as UTF-8") from None
    found = convert(text, file, user_wide=os.path.dirname(os.path.abspath(file)) == f"{candidate.home}/.claude")
    notes = [
        f"Not carried over: {' '.join(filter(None, [one['list'], one['entry']]))}: {one['why']}" for one in found.left
    ]
    if accept and not found.rules:
        raise InputError(f"no rule of `{file}` carries over, so there is nothing to save")
    draft = {
        "workspace": candidate.project,
        "origin": os.path.abspath(file),
        "path": candidate.path(_checked(name)),
        "text": found.text,
        "effect": "It applies to the next call.",
        "left_out": found.left,
    }
    _offer(draft, notes, accept=accept, yes=yes, as_json=as_json)


def diff(*, preset: Annotated[str, typer.Option(metavar="NAME")] = "recommended", as_json: AsJson = False) -> None:
    """Show, rule by rule, what taking this release's preset would change in your copy."""
    from cedargate.owner.preset_diff import differences

    found = list(differences(read_candidate(), preset))
    for one in found:
        if as_json:
            terminal.emit(one)
        else:
            terminal.heading(f"{one['change']}: {one['id']}" + f", at {one['source']}" * bool(one["source"]))
            terminal.quoted(one["diff"], diff=True)
    if not as_json:
        terminal.say(
            f"Rules that differ: {len(found)}. `-` is your copy, `+` the preset." if found else "No rule differs."
        )


COMMANDS: dict[str, Callable[..., None]] = {"suggest": suggest, "import": import_rules, "diff": diff}
