"""A check through gRPC with logging on: 30 rules against 3,000, and each form of the call.

    python benchmarks/service.py [CALLS]

Every path is new, and each falls under a rule chosen at random, so most miss the cache of answers among 3,000.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import cedarpy

from authz.access import Action
from authz.loading import shipped
from authz.policy.query import Agent, Context, Query, cedar_request
from cedargate import Client
from tests.scratch import PERMIT_ALL, Machine, put

SIZES = (30, 3000)


def rules(count):
    forbid = '@id("r{0}") forbid (principal, action in Action::"change", resource in Glob::"src/part{0}/**/*.lock");\n'
    return PERMIT_ALL + "".join(map(forbid.format, range(count - 1)))


def path(count, n):
    return f"src/part{random.randrange(count - 1)}/file{n}.{random.choice(['py', 'lock'])}"


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def plain_cedar(count):
    """One evaluation of the whole parsed set, with no service, matching or log."""
    schema, policies = cedarpy.Schema.from_str(shipped("schema.cedarschema")), cedarpy.PolicySet.from_str(rules(count))
    query = Query(Action.WRITE, ("File", ""), attributes=(("directory", False), ("determined", True)))
    request, entities = cedar_request(Agent("test"), query, Context("", 0))
    entities = cedarpy.Entities.from_json_str(entities, schema)
    return statistics.median(timed(cedarpy.is_authorized, request, policies, entities, schema) for _ in range(100))


def main(calls):
    with tempfile.TemporaryDirectory() as root:
        machine = Machine(Path(os.path.realpath(root)))
        os.environ.clear()
        os.environ.update(machine.env)
        clients, times = {}, {size: [] for size in SIZES}
        try:
            for size in SIZES:
                put(machine.home / f"{size}/.cedargate/policies/rules.cedar", rules(size))
                clients[size] = Client(machine.home / str(size))
                assert clients[size].check("write", "src/part0/a.lock").rules[0].id == "r0"
            time.sleep(0.2)
            for n in range(calls):
                for size in SIZES:
                    times[size].append(timed(clients[size].check, "write", path(size, n)))
            small, large = (statistics.median(times[size]) for size in SIZES)
            print(f"Check, 30 rules {small * 1000:.2f} ms; 3,000 rules {large * 1000:.2f} ms: {large / small:.2f}x")
            small, large = map(plain_cedar, SIZES)
            print(
                f"plain cedarpy, 30 rules {small * 1000:.2f} ms; 3,000 rules {large * 1000:.2f} ms: {large / small:.0f}x"
            )
            requests = [("write", path(30, n)) for n in range(calls)]
            print(f"CheckStream {calls / timed(list, clients[30].check_stream(requests)):,.0f} a second")
            print(f"CheckBatch {calls / timed(clients[30].check_batch, requests):,.0f} a second")
        finally:
            machine.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
