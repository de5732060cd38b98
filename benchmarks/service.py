"""Checks through gRPC and the Python client, beside Cerbos and OPA, from this one process and with every log on.

Every request is new to the engine that gets it, and every answer is checked against the policy's plain meaning.
"""

import itertools
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

from authz.autostart import listening
from authz.client import operation
from authz.connection import Connection
from authz.policy.engine import Engine
from authz.service.gate import Gate
from authz.store.database import Database
from authz.streams import CheckStreams
from authz.v1 import authz_pb2 as pb
from benchmarks import _workload
from benchmarks._measure import bar, interleaved, ms, resident_mib, scaled, scratch, table, timed
from benchmarks._peers import MAX_BATCH, Cerbos, Opa
from cedargate import Client
from tests.sandbox.agent import eventually

BATCH = 100
WITHOUT_CACHE = """
from authz import autostart, places, policy
from cedargate import daemon
policy.engine.Engine.key = lambda *_: object()
here = places.Places.from_environment()
daemon.serve(here, autostart.take_lock(here.state))
"""


class Cedargate:
    def __init__(self, stack, forbids=_workload.FORBIDS, *, cache=True):
        self.machine = machine = stack.enter_context(scratch())
        _workload.furnish(machine, _workload.cedar(forbids))
        if not cache:
            machine.stop()
            stack.enter_context(
                subprocess.Popen([sys.executable, "-c", WITHOUT_CACHE], env=machine.env, stderr=subprocess.DEVNULL)
            )
            stack.callback(machine.stop)
            eventually(lambda: listening(machine.places.state))
        with patch.dict(os.environ, machine.env, clear=True):
            self.client = stack.enter_context(Client(machine.workspace))
            self._token, self.pid = self.client.token, machine.pid
        self._connection = Connection(machine.places.state, "agent", start=False)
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

    def by_client(self, requests):
        one = len(requests) == 1
        taken, answer = timed(self.client.check, *requests[0]) if one else timed(self.client.check_batch, requests)
        return taken, list(map(bool, [answer] if one else answer))

    def logged(self):
        return sum(row["count"] for row in self.machine.json("log", "--by", "verdict"))


def hit_rate(ours, count):
    """The share of queries that a cold cache answers, counted in this process on the same project."""
    ours.machine.stop()
    gate, keys, key = Gate(ours.machine.places, Database.local(ours.machine.places.state)), [], Engine.key
    with patch.object(Engine, "key", lambda *given: keys.append(key(*given)) or keys[-1]):
        for call in ours.calls(itertools.islice(_workload.requests(), count)):
            gate.check([call])
    return 1 - len(set(keys)) / len(keys)


def main(stack):
    more = [_workload.Forbid(("write",), starts=f"src/part{n}/") for n in range(2970)]
    ours, uncached, large = Cedargate(stack), Cedargate(stack, cache=False), Cedargate(stack, _workload.FORBIDS + more)
    cerbos, opa = Cerbos(stack, ours.machine.root / "cerbos"), Opa(stack, ours.machine.root / "opa")
    ways = {
        "Cerbos, gRPC": cerbos.ask,
        "OPA, HTTP": opa.ask,
        "Cedargate, gRPC": ours.ask,
        "Cedargate, the Python client": ours.by_client,
        "Cedargate, gRPC, cache off": uncached.ask,
        "Cedargate, gRPC, 3,000 rules": large.ask,
    }
    streams = {"Cedargate, on a stream": ours.on_a_stream, "Cedargate, on a stream, cache off": uncached.on_a_stream}
    seeds, asked = itertools.count(1), Counter()

    def measure(ways, size, rounds, together=1):
        def variant(ask, requests):
            def run(_n):
                given = list(itertools.islice(requests, size))
                taken, answers = ask(given)
                assert answers == list(itertools.starmap(_workload.allowed, given)), (ask, given)
                asked[ask.__self__] += size
                return taken

            return run

        variants = {name: variant(ask, _workload.requests(next(seeds))) for name, ask in ways.items()}
        return interleaved(variants, rounds, together=together)

    measure(ways, BATCH, 3)
    single = measure(ways | streams, 1, scaled(100), together=20)
    batches = [
        {name: size / taken for name, taken in measure(ways, size, scaled(rounds)).items()}
        for size, rounds in ((BATCH, 100), (MAX_BATCH, 20))
    ]
    memory = {name: resident_mib(ask.__self__.pid) for name, ask in ways.items()}
    for engine, count in asked.items():
        eventually(lambda engine=engine, count=count: engine.logged() == count)
    peer = "Cerbos, gRPC"
    table(
        [
            "Engine",
            "One check",
            "Of Cerbos's",
            *(f"A second, in batches of {size}" for size in (BATCH, MAX_BATCH)),
            "Memory",
        ],
        [
            [
                *(name, ms(taken), f"{taken / single[peer]:.2f}"),
                *(
                    f"{rates[name]:,.0f} ({rates[name] / rates[peer]:.2f})" if name in rates else ""
                    for rates in batches
                ),
                f"{memory[name]:.0f} MiB" if name in memory else "",
            ]
            for name, taken in single.items()
        ],
    )
    print(f"From cold, the cache answers {hit_rate(ours, 2000):.1%} of the first 2,000 queries.\n")
    bar("A single check, to Cerbos's", single["Cedargate, gRPC"] / single[peer], most=1)
    bar("A check on a stream, to Cerbos's single one", single["Cedargate, on a stream"] / single[peer], most=0.75)
    bar(
        f"Decisions a second in batches of {BATCH}, to Cerbos's",
        batches[0]["Cedargate, gRPC"] / batches[0][peer],
        least=2,
    )


if __name__ == "__main__":
    with ExitStack() as resources:
        main(resources)
