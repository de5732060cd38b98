"""Answers `Confine`: the policy's decisions about one command, in the shape that a sandbox takes."""

import json
import os
import time

from authz.access import Action
from authz.errors import InputError
from authz.policy.query import Context, Query, Work
from authz.service import tickets
from authz.service.gate import Gate
from authz.service.programs import known
from authz.service.rights import Rights
from authz.service.walls import walls_for
from authz.v1 import authz_pb2 as pb
from authz.work.standing import name_of


def rights_of(gate: Gate, ticket: pb.Ticket) -> Rights:
    """Raises PolicyError when the policy is missing or invalid."""
    session = gate.tokens.session(ticket.token)
    ground, standing = gate.judge.stand(session, gate.judge.site(session), frozenset(ticket.leases))
    # A command is not held back by what it has itself brought about, such as a hold or the last of its calls.
    work = Work.of(json.loads(ticket.work)) if ticket.work else standing.work
    context = Context(ticket.tool, int(time.time()), bool(session.profile), None, "process", ticket.command, work)
    return Rights(ground, standing.agent(session), context, ticket)


class Confiner:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def confine(self, request: pb.ConfineRequest) -> pb.ConfineResponse:
        """Raises InputError for a bad ticket or token, and PolicyError when the policy cannot be used."""
        gate = self._gate
        if request.ticket:
            ticket = gate.tokens.ticket(request.ticket)
        else:
            call, session = request.call, gate.tokens.session(request.call.token)
            site = gate.judge.site(session)
            if session.confines and not (gate.judge.governs(session, site) and gate.sandboxed(site.project)):
                return pb.ConfineResponse(unconfined=True)
            command = "\n".join(operation.exec for operation in call.operations)
            ticket = tickets.plain(call.token, call.cwd or site.started_in, call.tool, command)
        if "\0" in ticket.cwd:
            raise InputError("the working directory is not a path")
        if not ticket.environment:
            ticket.environment.update({"PATH": os.defpath} | known().kept(request.environment))
        if request.host_program in known().hosts:
            ticket.credentials.append(request.host_program)
        rights = rights_of(gate, ticket)
        walls = walls_for(rights)
        if rights.hooks:
            gate.excuses.add(ticket.token, rights.hooks)
        session = gate.tokens.session(ticket.token)
        return pb.ConfineResponse(
            session="/".join(filter(None, [session.host, session.id, name_of(session) * bool(session.worker)])),
            walls=walls.needed,
            workspace=rights.ground.site.project,
            ticket=gate.tokens.signed(ticket),
            network_restricted=_restricts_network(rights),
            programs=walls.programs,
            vacate=map(os.fsencode, rights.entries),
            hosts_agent=not known().hosts.keys().isdisjoint(ticket.credentials),
        )


def _restricts_network(rights: Rights) -> bool:
    """Either a forbid is about the network, or some address is not allowed."""
    engine = rights.ground.policy.engine
    rules = [rule for layer in engine.layers if not layer.observing for rule in layer.rules if not rule.permits]
    domains = [frozenset[tuple[str, str]](), *(frozenset([uid]) for uid in engine.names if uid[0] == "Domain")]
    return any(Action.NETWORK in (rule.actions or ()) for rule in rules) or not all(
        rights.permits(Query(Action.NETWORK, ("Endpoint", ""), parents, (("scheme", scheme), ("port", port))))
        for parents in domains
        for scheme, port in (("https", 443), ("http", 80), ("", 0))
    )
