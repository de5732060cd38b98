"""The Python client."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import TracebackType
from typing import Literal, NamedTuple, Self

from authz.connection import TIMEOUT_S, Connection
from authz.errors import CedargateError, InputError
from authz.places import Places
from authz.text import encodable
from authz.v1 import authz_pb2 as pb
from authz.verdict import Verdict
from authz.wire import decoded

PROFILE_VARIABLE = "CEDARGATE_PROFILE"
TASK_VARIABLE = "CEDARGATE_TASK"
WORKER_VARIABLE = "CEDARGATE_WORKER"
BATCH = 1000

ActionName = Literal["read", "write", "delete", "exec", "network", "dispatch", "use"]
Target = str | os.PathLike[str]
Request = tuple[ActionName, Target]


class Rule(NamedTuple):
    id: str
    reason: str
    layer: str
    source: str


@dataclass(frozen=True)
class Decision:
    """True only for `allow`: after `modify` it is `command` that may run, not the original."""

    verdict: Verdict
    message: str = ""
    id: str = ""
    rules: tuple[Rule, ...] = ()
    policy_version: str = ""

    command: str | None = None
    """The command to run in place of the one given, when a rewrite applied."""

    approval: str | None = None
    """With `ask`: the id that a human gives to `cedargate approve`."""

    abort: bool = False
    """The run's profile wants the whole run ended."""

    def __bool__(self) -> bool:
        return self.verdict is Verdict.ALLOW

    @classmethod
    def of(cls, answer: pb.Decision) -> "Decision":
        return cls(
            decoded(answer.verdict),
            answer.message,
            answer.id,
            tuple(Rule(rule.id, rule.reason, rule.layer, rule.source) for rule in answer.rules),
            answer.policy_version,
            next((operation.exec for operation in answer.rewritten if operation.exec), None),
            answer.approval or None,
            answer.abort,
        )


def refusal(cause: object) -> pb.Decision:
    """The answer when the service gave none."""
    return pb.Decision(verdict=pb.VERDICT_DENY, message=encodable(f"Cedargate denied this call: {cause}"))


def session_for(host: str, directory: str, environment: Mapping[str, str], profile: str | None = None) -> pb.Session:
    """A session of a host that started in `directory` with this environment."""
    temp_dir = environment.get("TMPDIR", "")
    if encodable(directory) != directory:
        raise InputError(f"the name of `{encodable(directory)}` is not valid UTF-8")
    return pb.Session(
        host=host,
        workspace=directory,
        profile=environment.get(PROFILE_VARIABLE, "") if profile is None else profile,
        temp_dir=encodable(temp_dir) if os.path.isabs(temp_dir) else "",
        worker=encodable(environment.get(WORKER_VARIABLE, "")),
        task=encodable(environment.get(TASK_VARIABLE, "")),
    )


def operation(action: str, target: Target) -> pb.Operation:
    """Raises InputError for an unknown action, or a target that is not text."""
    try:
        text = os.fspath(target)
        if action == "use":
            server, _, name = text.rpartition("/")
            return pb.Operation(use=pb.ToolUse(name=name, server=server))
        if action in ActionName.__args__:  # type: ignore[attr-defined]
            return pb.Operation(**{action: text})  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise InputError(f"the target of `{action}` must be valid UTF-8 text") from None
    raise InputError(f"`{action}` is not one of read, write, delete, exec, network, dispatch and use")


class Client:
    """Asks the service on behalf of one agent. It may be shared between threads.

    A check never raises: whatever goes wrong comes back as a deny.
    """

    def __init__(  # noqa: PLR0913 - keywords, all optional
        self,
        workspace: Target = ".",
        *,
        host: str = "python",
        session: str | None = None,
        profile: str | None = None,
        token: str | None = None,
        timeout_s: float = TIMEOUT_S,
    ) -> None:
        self._session = session_for(host, os.path.abspath(workspace), os.environ, profile)
        self._session.id = session or secrets.token_hex(8)
        self._token = token
        self._connection = Connection(
            Places.from_environment().state, "agent" if token else "host", timeout_s=timeout_s
        )

    @property
    def token(self) -> str:
        """The agent's identity. A client made with it can ask as this agent and do nothing else."""
        if self._token is None:
            self._token = str(self._connection.call("OpenSession", pb.OpenSessionRequest(session=self._session)).token)
        return self._token

    def check(self, action: ActionName, target: Target, *, cwd: Target = "") -> Decision:
        """Decide and log one call. A relative path starts at `cwd`, and that at the workspace."""
        return self.check_call([(action, target)], cwd=cwd)

    def check_call(
        self, requests: Iterable[Request], *, tool: str = "", cwd: Target = "", detail: str = ""
    ) -> Decision:
        """Decide one call that does several things. An approval shows `detail` and is bound to it."""
        try:
            request = pb.CheckRequest(call=self._call(requests, cwd, tool, detail))
            return Decision.of(self._connection.call("Check", request).decision)
        except CedargateError as error:
            return Decision.of(refusal(error))

    def check_batch(self, requests: Iterable[Request], *, cwd: Target = "") -> list[Decision]:
        """Decide many calls, each by itself."""
        pending, answers = list(requests), []
        for start in range(0, len(pending), BATCH):
            part = pending[start : start + BATCH]
            try:
                batch = pb.CheckBatchRequest(calls=[self._call([request], cwd) for request in part])
                answers += self._connection.call("CheckBatch", batch).decisions
            except CedargateError as error:
                answers += [refusal(error)] * len(part)
        return [Decision.of(answer) for answer in answers]

    def dry_run(self, action: ActionName, target: Target, *, cwd: Target = "") -> Decision:
        """As `check`, but nothing is logged and no approval is opened or spent."""
        try:
            request = pb.DryRunRequest(call=self._call([(action, target)], cwd))
            return Decision.of(self._connection.call("DryRun", request).decision)
        except CedargateError as error:
            return Decision.of(refusal(error))

    def check_stream(self, requests: Iterable[Request], *, cwd: Target = "") -> Iterator[Decision]:
        """Decide calls as they come, in order. If the service is lost, a deny ends the stream."""
        try:
            _ = self.token
            calls = (pb.CheckStreamRequest(call=self._call([request], cwd)) for request in requests)
            for answer in self._connection.stream("CheckStream", calls):
                yield Decision.of(answer.decision)
        except CedargateError as error:
            yield Decision.of(refusal(error))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def _call(self, requests: Iterable[Request], cwd: Target, tool: str = "", detail: str = "") -> pb.Call:
        call = pb.Call(token=self.token, tool=tool, cwd=encodable(os.fspath(cwd)), detail=encodable(detail))
        try:
            call.operations.extend([operation(*request) for request in requests])
        except InputError as error:
            call.fault = encodable(str(error))
        return call
