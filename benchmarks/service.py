"""Checks through gRPC and the Python client, beside Cerbos and OPA, from this one process and with every log on.

Every request is new to the engine that gets it, and every answer is checked against the policy's plain meaning.
"""

import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from itertools import count, islice, starmap
from unittest.mock import patch

from authz import wire
from authz.autostart import listening, socket_path
from authz.client import operation
from authz.connection import Connection
from authz.streams import CheckStreams
from authz.v1 import authz_pb2 as pb
from benchmarks import _workload
from benchmarks._measure import bar, interleaved, ms, resident_mib, scaled, scratch, table, timed
from benchmarks._peers import MAX_BATCH, Cerbos, Opa
from benchmarks._profile import profile
from cedargate import Client
from tests.sandbox.agent import eventually

BATCH = 100
PEER, OURS, STREAM = "Cerbos, gRPC", "Cedargate, gRPC", "Cedargate, on a stream"

WITHOUT_CACHE = """
from authz import autostart, places, policy
from cedargate import daemon
policy.engine.Engine.key = lambda *_: object()
here = places.Places.from_environment()
daemon.serve(here, autostart.take_lock(here.state))
"""
DECIDING_NOTHING = """
import concurrent.futures, grpc, sys
from authz import wire
from authz.v1.authz_pb2 import CheckResponse, CheckStreamResponse
answers = lambda _, __: CheckResponse(), lambda requests, _: (CheckStreamResponse() for _ in requests)
server = grpc.server(concurrent.futures.ThreadPoolExecutor())
wire.serve(server, wire.AUTHORIZATION, lambda method: answers[method.server_streaming])
server.add_insecure_port(sys.argv[1])
server.start()
server.wait_for_termination()
"""


def running(stack, source, *arguments, **options):
    argv = [sys.executable, "-c", source, *arguments]
    stack.callback(stack.enter_context(subprocess.Popen(argv, stderr=subprocess.DEVNULL, **options)).terminate)


class Channel:
    """Each way to ask returns its seconds, and which of the requests were allowed."""

    def __init__(self, stack, state, socket, token):
        self._connection, self._token = Connection(state, socket, start=False), token
        self._streams = CheckStreams(self._connection)
        stack.callback(self._streams.close)

    def calls(self, requests):
        return [pb.Call(token=self._token, operations=[operation(*request)]) for request in requests]

    def ask(self, requests):
        calls = self.calls(requests)
        if len(calls) == 1:
            taken, answer = timed(self._connection.call, "Check", pb.CheckRequest(call=calls[0]))
            return taken, [answer.decision.verdict == pb.VERDICT_ALLOW]
        taken, answer = timed(self._connection.call, "CheckBatch", pb.CheckBatchRequest(calls=calls))
        return taken, [decision.verdict == pb.VERDICT_ALLOW for decision in answer.decisions]

    def on_a_stream(self, requests):
        taken, decision = timed(self._streams.check, *self.calls(requests))
        return taken, [decision.verdict == pb.VERDICT_ALLOW]


class Cedargate(Channel):
    def __init__(self, stack, forbids=_workload.FORBIDS, *, cache=True):
        self.machine = machine = stack.enter_context(scratch())
        _workload.furnish(machine, _workload.cedar(forbids))
        if not cache:
            machine.stop()
            running(stack, WITHOUT_CACHE, env=machine.env)
            eventually(lambda: listening(machine.places.state))
        with patch.dict(os.environ, machine.env, clear=True):
            self.client = stack.enter_context(Client(machine.workspace))
            super().__init__(stack, machine.places.state, "agent", self.client.token)
        self.pid = machine.pid

    def by_client(self, requests):
        one = len(requests) == 1
        taken, answer = timed(self.client.check, *requests[0]) if one else timed(self.client.check_batch, requests)
        return taken, list(map(bool, [answer] if one else answer))

    def logged(self):
        return sum(row["count"] for row in self.machine.json("log", "--by", "verdict"))


def transport(stack, ours):
    """Variants that time grpcio alone: the same messages, to a Python server that decides nothing."""
    state = ours.machine.places.state
    running(stack, DECIDING_NOTHING, wire.address(state, "empty"))
    eventually(lambda: os.path.exists(socket_path(state, "empty")))
    empty, request = Channel(stack, state, "empty", ours.client.token), [("read", "src/app.py")]
    return {
        "An empty handler in grpcio": lambda _: empty.ask(request)[0],
        "An empty handler, on a stream": lambda _: empty.on_a_stream(request)[0],
    }


def main(stack):
    more = [_workload.Forbid(("write",), starts=f"src/part{n}/") for n in range(2970)]
    ours, uncached, large = Cedargate(stack), Cedargate(stack, cache=False), Cedargate(stack, _workload.FORBIDS + more)
    ways = {
        PEER: Cerbos(stack, ours.machine.root / "cerbos").ask,
        "OPA, HTTP": Opa(stack, ours.machine.root / "opa").ask,
        OURS: ours.ask,
        "Cedargate, the Python client": ours.by_client,
        "Cedargate, gRPC, cache off": uncached.ask,
        "Cedargate, gRPC, 3,000 rules": large.ask,
    }
    streams = {STREAM: ours.on_a_stream, f"{STREAM}, cache off": uncached.on_a_stream}
    seeds, asked = count(1), Counter()

    def variant(ask, size):
        requests = _workload.requests(next(seeds))

        def run(_n):
            given = list(islice(requests, size))
            taken, answers = ask(given)
            assert answers == list(starmap(_workload.allowed, given)), (ask, given)
            asked[ask.__self__] += size
            return taken

        return run

    def rates(size, rounds):
        medians = interleaved({name: variant(ask, size) for name, ask in ways.items()}, rounds)
        return {name: size / taken for name, taken in medians.items()}

    rates(BATCH, 3)
    variants = {name: variant(ask, 1) for name, ask in (ways | streams).items()} | transport(stack, ours)
    single = interleaved(variants, scaled(60), together=20)
    batches = {BATCH: rates(BATCH, scaled(60)), MAX_BATCH: rates(MAX_BATCH, scaled(12))}
    memory = {name: f"{resident_mib(ways[name].__self__.pid):.0f} MiB" for name in (PEER, "OPA, HTTP", OURS)}
    for engine, decisions in asked.items():
        eventually(lambda engine=engine, decisions=decisions: engine.logged() == decisions)

    def row(name):
        batched = [f"{of[name]:,.0f} ({of[name] / of[PEER]:.2f})" if name in of else "" for of in batches.values()]
        return [name, f"{ms(single[name])} ({single[name] / single[PEER]:.2f})", *batched, memory.get(name, "")]

    table(["Engine", "One check", *(f"A second, in batches of {size}" for size in batches), "Memory"], map(row, single))
    ours.machine.stop()
    profile(ours.machine.places, ours.calls, BATCH)
    bar("A single check, to Cerbos's", single[OURS] / single[PEER], most=1)
    bar("A check on a stream, to Cerbos's single one", single[STREAM] / single[PEER], most=0.75)
    bar(f"Decisions a second in batches of {BATCH}, to Cerbos's", batches[BATCH][OURS] / batches[BATCH][PEER], least=2)


if __name__ == "__main__":
    with ExitStack() as resources:
        main(resources)
