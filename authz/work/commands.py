"""Answers `Request` and `Direct`: an agent's command, and a human's."""

import hashlib
import json
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from authz.errors import InputError, PolicyError
from authz.policy.documents import complaint
from authz.policy.query import Principal
from authz.service import approvals, wording
from authz.service.gate import Gate
from authz.text import label
from authz.v1.authz_pb2 import Command, Session
from authz.wire import plain_rules
from authz.work import budgets, knowledge, leases, locks, planning, workers  # noqa: F401 - they register their verbs
from authz.work.desk import VERBS, BaseDesk, Desk, RefusedError, Runner
from authz.work.models import Answer
from authz.work.standing import Standing
from authz.work.tasks import evidence, moves, viewing  # noqa: F401 - likewise

MAX_BYTES = 1 << 20

# A mistake in the policy must not keep a human from ending work, or lose a worker's end.
_ENDING = frozenset("worker.beat worker.end worker.list worker.stop worker.reconcile lease.list lease.revoke".split())  # noqa: SIM905


def of_agent(gate: Gate, session: Session, command: Command, run: Runner) -> str:
    if gate.freezes.holds(label(session.id)):
        raise RefusedError("a human has frozen this session")
    ground, standing = gate.judge.stand(session, gate.judge.site(session), always=True)
    return carry_out(Desk(gate, ground, (standing.agent(session), standing), command.verb, run), command)


def of_human(gate: Gate, directory: str, command: Command, run: Runner) -> str:
    session = gate.tokens.session(gate.tokens.issue(Session(host="cli", workspace=directory)))
    site = gate.judge.site(session)
    try:
        ground = gate.judge.ground(site, "")
    except PolicyError:
        if command.verb not in _ENDING or not gate.projects.last_version(site.project):
            raise
        ground = gate.judge.last_ground(site)
    asker: tuple[Principal, Standing] = approvals.human(ground.policy, gate.user), Standing(f"user:{gate.user}")
    return carry_out(Desk(gate, ground, asker, command.verb, run), command)


def carry_out(desk: BaseDesk, command: Command) -> str:
    if command.verb not in VERBS:
        raise InputError(f"there is no command `{label(command.verb)}`")
    arguments = _arguments(command)
    key = hashlib.sha256(desk.name.encode() + command.SerializeToString(deterministic=True)).hexdigest()
    if command.id and (known := desk.view.find(Answer, key)):
        return json.dumps(known.result)
    try:
        with desk.transaction:
            result = desk.perform(command, arguments)
            if desk.written and command.id:
                if desk.written.find(Answer, key):
                    raise RefusedError("the same command is being carried out already")  # noqa: TRY301 - to roll back
                desk.written.remember(key, result)
    except ValidationError as invalid:
        raise InputError(complaint(invalid)[0]) from None
    except RefusedError as refusal:
        desk.written = None
        with desk.transaction:
            rules = plain_rules(map(wording.rule_of, refusal.causes))
            kind = f"{command.verb.replace('.', '-')}-denied"
            desk.note(kind, wording.safe(str(refusal), 1000), task=label(refusal.task), rules=rules)
        raise
    return json.dumps(result)


def _arguments(command: Command) -> dict[str, Any]:
    if command.ByteSize() > MAX_BYTES:
        raise InputError(f"the command is over {MAX_BYTES >> 20} MiB")
    try:
        return dict(from_json(command.arguments or "{}"))
    except (ValueError, TypeError):
        raise InputError("`arguments` must be a JSON object of valid text") from None
