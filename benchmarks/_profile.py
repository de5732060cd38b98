"""Where the time of a check goes, and how often the cache answers: the service in this process, without gRPC."""

import gc
import time
from collections import Counter
from contextlib import ExitStack
from itertools import islice
from unittest.mock import patch

from authz.facts import git
from authz.policy.engine import Engine
from authz.service import gate, judge, record
from authz.store.database import Database
from authz.store.log import Entry
from benchmarks import _workload
from benchmarks._measure import scaled, side_by_side, timed

PARTS = {
    "Seeing that the policy and the checkout have not changed": [
        (judge.Judge, "site"),
        (judge.Judge, "stand"),
        (git, "revision"),
    ],
    "Resolving the path, matching globs, and Cedar or its cache": [(judge, "weigh")],
    "Redacting, and wording the record and the answer": [(record, "body"), (gate, "_decision")],
    "Encoding and hashing the record": [(Entry, "append")],
}
REST = "The transaction, and the rest"


def _column(service, batches):
    spent = Counter()

    def counted(name, function):
        def run(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return run

    with ExitStack() as stack:
        for name, places in PARTS.items():
            for owner, attribute in places:
                stack.enter_context(patch.object(owner, attribute, counted(name, getattr(owner, attribute))))
        whole = sum(timed(service.check, batch)[0] for batch in batches)
    seconds = {name: spent[name] for name in PARTS} | {REST: whole - spent.total(), "In all": whole}
    return {name: f"{taken / sum(map(len, batches)) * 1e6:.0f} µs" for name, taken in seconds.items()}


def profile(places, calls, batch):
    """`calls` turns requests into messages."""
    service, requests, count = gate.Gate(places, Database.local(places.state)), _workload.requests(), 2000
    # As in the daemon, or a collection of this process's objects is charged to whichever part sets it off.
    gc.freeze()
    gc.set_threshold(20_000)
    for state in ("From cold", "After that"):
        with (
            patch.object(Engine, "answer", autospec=True, side_effect=Engine.answer) as answer,
            patch("authz.policy.engine.Answer", wraps=judge.Answer) as worked_out,
        ):
            for call in calls(islice(requests, count)):
                service.check([call])
        print(
            f"{state}, the cache answers {1 - worked_out.call_count / answer.call_count:.1%} of {answer.call_count:,} queries."
        )
    print()
    columns = {
        heading: _column(service, [calls(islice(requests, size)) for _ in range(scaled(5000) // size)])
        for heading, size in (("By itself", 1), (f"In a batch of {batch}", batch))
    }
    side_by_side("A decision, on average", columns)
