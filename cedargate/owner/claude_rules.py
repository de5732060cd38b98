"""The `permissions` of a Claude Code settings file, as Cedar."""

import re
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, ValidationError

from authz import analysis
from authz.access import UNKNOWN, Command
from authz.errors import InputError, PolicyError
from authz.loading import shipped
from authz.policy.phrases import entity, quote, rule, strings
from authz.policy.rules import parse_rules

_READ, _CHANGE, _EXEC = 'action == Action::"read"', 'action in Action::"change"', 'action == Action::"exec"'
_NETWORK, _DISPATCH, _USE = (f'action == Action::"{name}"' for name in ("network", "dispatch", "use"))
_ACTIONS = {
    **dict.fromkeys(["Read", "Grep"], _READ),
    **dict.fromkeys(["Edit", "Write", "MultiEdit", "NotebookEdit"], _CHANGE),
    **dict.fromkeys(["Agent", "Task"], _DISPATCH),
    "Bash": _EXEC,
    "WebFetch": _NETWORK,
}
_OTHER_KEYS = {"additionalDirectories": "list them under `roots` in config.toml"}


class _Permissions(BaseModel):
    model_config = ConfigDict(extra="allow")

    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []


class _Settings(BaseModel):
    permissions: _Permissions = _Permissions()


@dataclass
class Imported:
    rules: list[str] = field(default_factory=list)
    left: list[dict[str, str]] = field(default_factory=list)
    """Each entry that does not carry over, and why."""

    @property
    def text(self) -> str:
        return "\n".join(["// From the `permissions` of a Claude Code settings file.\n", *self.rules])


def convert(text: str, path: str, *, user_wide: bool) -> Imported:
    """In the user's own settings, a path that starts with one `/` lies below `~/.claude`."""
    try:
        permissions = _Settings.model_validate_json(text).permissions
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(": ".join(filter(None, [path, ".".join(map(str, error["loc"])), error["msg"]]))) from None
    found = Imported()
    for level in ("deny", "ask"):
        for entry in dict.fromkeys(getattr(permissions, level)):
            annotations = {
                "id": f"claude:{level}:{entry}",
                "reason": f"The owner's settings list `{entry}` under `{level}`.",
            }
            try:
                scope, test = _translated(entry, "~/.claude" if user_wide else "")
                lifted = "unless { context.approved }" * (level == "ask")
                cedar = rule("forbid", annotations, scope, test and f"when {{ {test} }}", lifted)
                parse_rules(cedar, path, shipped("schema.cedarschema"))
                found.rules.append(cedar)
            except PolicyError as error:
                found.left.append({"list": level, "entry": entry, "why": error.cause})
    why = "Cedargate only tightens; leave it in the settings, where it still spares you the host's prompt"
    found.left += [{"list": "allow", "entry": entry, "why": why} for entry in permissions.allow]
    for key in permissions.model_extra or ():
        found.left.append(
            {"list": "", "entry": key, "why": _OTHER_KEYS.get(key, "it is a setting of the host, not a rule")}
        )
    return found


def _translated(entry: str, base: str) -> tuple[str, str]:
    """A rule's scope and condition. Raises PolicyError when it has none."""
    parts = re.fullmatch(r"([\w*-]+)(?:\((.*)\))?", entry.strip(), re.DOTALL)
    if parts is None:
        raise PolicyError("it is not of the form `Tool` or `Tool(specifier)`")
    tool, given = parts[1], (parts[2] or "*").strip()
    action = _ACTIONS.get(tool)
    if given == "*":
        return _whole_tool(tool)
    if action in {_READ, _CHANGE}:
        glob = base + given if re.match(r"/(?!/)", given) else given
        return f"{action}, resource in {entity('Glob', glob)}", ""
    if action == _EXEC:
        return _command(given)
    if action == _NETWORK and given.startswith("domain:"):
        return f"{action}, resource in {entity('Domain', given.removeprefix('domain:').removeprefix('*.').lower())}", ""
    if action == _DISPATCH:
        return f"{action}, resource == {entity('Role', given)}", ""
    raise PolicyError(f"Cedargate does not see this argument of `{tool}`")


def _whole_tool(tool: str) -> tuple[str, str]:
    if mcp := re.fullmatch(r"mcp__([^*]+?)(?:__(?:\*|([^*]+)))?", tool):
        if mcp[2]:
            return f"{_USE}, resource == {entity('Tool', f'{mcp[1]}/{mcp[2]}')}", ""
        return f"{_USE}, resource is Tool", f"resource.server == {quote(mcp[1])}"
    return "action, resource", f"context.tool {'like' if '*' in tool else '=='} {quote(tool)}"


def _command(pattern: str) -> tuple[str, str]:
    """The prefix is read as a command, so that the rule holds however the agent spells it."""
    prefix = re.sub(r"(:\*| \*)$", "", pattern)
    if re.search(r"[*|&;<>$`]", prefix):
        raise PolicyError("a rule tests a program, its subcommand, flags and operands, not a pattern of text")
    accesses = analysis.shell(prefix, analysis.Scene("/", {}, analysis.Catalog.shipped()))
    commands = [access.resource for access in accesses if isinstance(access.resource, Command)]
    if len(commands) != 1 or not commands[0].program or UNKNOWN in "".join(commands[0].operands):
        raise PolicyError("it is not one simple command")
    command = commands[0]
    # `gh pr` covers `gh pr merge`.
    below = quote(command.subcommand.replace("*", "") + " *")
    tests = [
        f"(resource.subcommand == {quote(command.subcommand)} || resource.subcommand like {below})"
        * bool(command.subcommand),
        f"resource.flags.containsAll({strings(command.flags)})" * bool(command.flags),
        f"resource.operands.containsAll({strings(command.operands)})" * bool(command.operands),
    ]
    return f"{_EXEC}, resource in {entity('Program', command.program)}", " && ".join(filter(None, tests))
