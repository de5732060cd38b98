"""What an adapter is: a table from a host's tools to operations, an encoder, and where it installs."""

import json
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from authz.errors import InputError
from enforcement.launcher.starting import Headless
from hooks.calls import Mapper, ToolCall
from hooks.hits import Unreadable
from hooks.plan import Plan
from hooks.registration import Hook, Phase, Scope, Target
from hooks.rescue import refusal

M = TypeVar("M", bound=BaseModel)


class Invocation(NamedTuple):
    """One run of the shim."""

    host: str
    scope: Scope
    phase: Phase
    cwd: str
    environment: Mapping[str, str]
    payload: bytes

    confined: str = ""
    """For a host that is in the sandbox as a whole: its workspace. Its events may be forged, so they grant nothing."""

    late: bool = False
    """The report of a call that reached no daemon at the time."""

    def parsed(self, model: type[M]) -> M:
        """Raises InputError, which quotes nothing from the payload."""
        try:
            return model.model_validate_json(self.payload)
        except ValidationError as invalid:
            error = invalid.errors(include_input=False)[0]
            where = f"`{'.'.join(map(str, error['loc']))}`: " if error["loc"] else ""
            raise InputError(f"the payload is malformed: {where}{error['msg']}") from None


class Reply(NamedTuple):
    """What the shim prints, and its exit status. The default is silence, which leaves the host's own checks on."""

    stdout: str = ""
    stderr: str = ""
    status: int = 0

    @classmethod
    def of(cls, answer: Mapping[str, Any], *, denial: str = "") -> "Reply":
        return cls(json.dumps(answer), denial, 2 if denial else 0)

    @classmethod
    def blocking(cls, message: str) -> "Reply":
        return cls(refusal(message), message, 2)


def _joined(answer: dict[str, Any], more: dict[str, Any], text: str) -> dict[str, Any]:
    """Where both have a field, the first's stays, so that no verdict changes. Only `text` is added to it."""
    joined = more | answer
    for name in answer.keys() & more.keys():
        if isinstance(more[name], dict):
            joined[name] = _joined(answer[name], more[name], text)
        elif more[name] == text:
            joined[name] = f"{answer[name]}\n{text}"
    return joined


class Adapter(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    programs: ClassVar[tuple[str, ...]]
    """Its names on the PATH."""

    tools: ClassVar[Mapping[str, Mapper]]

    prompts: ClassVar[bool] = False
    """Whether `ask` is safe: the call waits for a human, and is refused where there is none, in every mode."""

    fails_closed: ClassVar[bool] = False
    """Whether, as we register it, the host blocks a call whose hook was killed or ended in any error."""

    per_project: ClassVar[bool] = False
    """Whether a hook in a project's settings fires in its subdirectories and worktrees. If not, ours is the user's."""

    managed: ClassVar[str] = ""
    """The settings file in which an administrator can register the hook for every user."""

    checking: ClassVar[str] = "PreToolUse"
    """In that file, the event that comes before a call."""

    relocating: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """For each variable that moves the host's settings, the entries below it to protect. "" is all of it."""

    limits: ClassVar[tuple[str, ...]] = ()
    """What cannot be enforced in this host, each as a sentence."""

    confines: ClassVar[bool] = False
    """Whether its shell commands can be run in the sandbox."""

    guests: ClassVar[tuple[str, ...]] = ()
    """Other hosts that run the hooks in this one's settings, with payloads of their own."""

    mark: ClassVar[bytes] = b""
    """For a guest: text that each of its payloads holds, so that most others need not be parsed twice."""

    vendor_variables: ClassVar[str] = ""
    """A pattern for the variables that a worker of this host is given: its own vendor's, and no other's."""

    def headless(self, _model: str, _effort: str | None) -> Headless:
        """How to run it on a prompt from stdin, with its own prompts and sandbox off: ours take their place."""
        raise InputError(f"{self.title} cannot be a worker: Claude Code and Codex can")

    def sent(self, _fields: Mapping[str, object]) -> bool:
        """For a guest: whether a payload with these top-level fields is its own."""
        return False

    def found(self) -> bool:
        return any(map(shutil.which, self.programs))

    def confines_when_managed(self) -> bool:
        """Whether the managed settings do all that it takes to send its commands to the sandbox."""
        return self.confines

    def started_in(self, invocation: Invocation) -> str:
        """Where the host started, as far as is known without the payload."""
        return invocation.cwd

    def settings_paths(self, environment: Mapping[str, str]) -> list[str]:
        moved = {name: place for name in self.relocating if (place := environment.get(name, "")).startswith("/")}
        return [os.path.join(place, entry) for name, place in moved.items() for entry in self.relocating[name]]

    @abstractmethod
    def parse(self, invocation: Invocation) -> ToolCall:
        """Raises InputError for a malformed payload."""

    def allow(self) -> Reply:
        return Reply()

    @abstractmethod
    def deny(self, message: str, *, abort: bool = False) -> Reply:
        """With `abort`, end the whole run if the host can."""

    def ask(self, message: str, _changed: dict[str, Any] | None) -> Reply:
        """Called only if the host `prompts`."""
        return self.deny(message)

    def modify(self, message: str, _changed: dict[str, Any]) -> Reply:
        """Run the tool with the changed input. A host that cannot is refused, and told what to run."""
        return self.deny(f"{message} This host cannot change a call, so it has not run: run that command.")

    def confined(self, _call: ToolCall, _launch: list[str]) -> dict[str, Any] | None:
        """The tool's input, changed to run `launch`, which ends in the command. None leaves the input as it is."""
        return None

    def launched(self, line: str, _environment: Mapping[str, str]) -> tuple[str, str]:
        """Of a line that the host gave the launcher: the agent's command in it, and the shell that is to run it."""
        return line, "bash"

    def brief(self, _text: str, _call: ToolCall) -> Reply:
        """Tell the agent its limits as its session starts."""
        return Reply()

    def tell(self, _text: str, _call: ToolCall, _phase: Phase) -> Reply:
        """Pass a warning to the agent and its user, and leave the call as it is."""
        return Reply()

    def also_tell(self, reply: Reply, text: str, call: ToolCall, phase: Phase) -> Reply:
        """`reply`, with the warning in it too, if there is one."""
        if not text or not (told := self.tell(text, call, phase).stdout):
            return reply
        return reply._replace(stdout=json.dumps(_joined(json.loads(reply.stdout or "{}"), json.loads(told), text)))

    def withhold(self, _call: ToolCall, _unreadable: Unreadable) -> Reply:
        """After a call: replace a search's output, if it has hits in files that may not be read."""
        return Reply()

    @abstractmethod
    def register(self, plan: Plan, target: Target, hook: Hook | None) -> None:
        """Make `hook` our one hook in these settings, so that it really fires. None removes ours, and only ours."""

    def register_launcher(self, _plan: Plan, _target: Target, _launch: list[str] | None) -> None:  # noqa: B027
        """For a host that takes the sandbox as a setting: have it run `launch` on each command. None removes ours."""

    def obstacles(self, _target: Target) -> Iterator[str]:
        """Whatever would keep a registered hook from firing in `target.project`, each with its remedy."""
        return iter(())

    @abstractmethod
    def sample(self, project: str, path: str) -> dict[str, Any]:
        """A payload that reads `path`, as the host would send it. `doctor --verify` sends it."""
