"""Answers `Confine`: the policy's decisions about one command, in the shape that a sandbox takes."""

import os
import time

from authz.access import Action
from authz.errors import InputError
from authz.policy.query import Agent, Context, Query
from authz.service import tickets
from authz.service.gate import Gate
from authz.service.programs import known
from authz.service.rights import Rights
from authz.service.walls import walls_for
from authz.v1 import authz_pb2 as pb


def rights_of(gate: Gate, ticket: pb.Ticket) -> Rights:
    """Raises PolicyError when the policy is missing or invalid."""
    session = gate.tokens.session(ticket.token)
    ground = gate.judge.ground(gate.judge.site(session), session.profile)
    context = Context(ticket.tool, int(time.time()), bool(session.profile), via="process", command=ticket.command)
    return Rights(ground, Agent(session.host, session.subagent_kind), context, ticket)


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
            session=f"{session.host}/{session.id}",
            walls=walls.needed,
            workspace=rights.ground.site.project,
            ticket=gate.tokens.seal(ticket),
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
