"""Searching, verifying and replaying a large log.

    python benchmarks/log.py [DECISIONS]...

Real decisions on 6,000 calls are logged again and again, over 170 days, in sessions of 200 calls. Half of the allowed
ones get an outcome. Each measurement runs in a process of its own, so that its peak memory is its own.
The default is 50,000; a million takes several minutes.
"""

import json
import os
import random
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import reduce
from multiprocessing import get_context
from operator import or_
from pathlib import Path

from authz.service.export import export
from authz.service.gate import Gate
from authz.store import index, log, sealed, search
from authz.store.database import Database
from authz.store.verify import verify
from authz.text import timestamp
from authz.v1.admin_pb2 import ExportLogRequest, RecordFilter
from benchmarks._measure import ms, resident_mib, scaled, side_by_side, timed
from cedargate.exports import History
from cedargate.owner.candidate import Candidate
from cedargate.owner.replay import Replay
from tests.scratch import InProcess

DAY_US = 86_400_000_000
CANDIDATE = '@id("new") forbid (principal, action in Action::"change", resource in Glob::"src/part7/**");'


def calls(gate):
    chance = random.Random(1)
    for n in range(scaled(6000)):
        path = f"src/part{chance.randrange(50)}/file{chance.randrange(100)}.py"
        kinds = [{"read": path}, {"write": path}, {"exec": f"pytest -q {path} && git add {path}"}]
        rare = [{"read": ".env"}, {"exec": "git push"}, {"network": "https://example.org"}]
        yield gate.call(**chance.choices(kinds + rare, [45, 20, 30, 1, 2, 2])[0], call={"id": f"call-{n:024}"})


def real_decisions(gate):
    for call in calls(gate):
        gate.service.check([call])
    with gate.service.log.database.read() as connection:
        rows = connection.exec_driver_sql("SELECT body FROM records WHERE kind = 'decision'").scalars().all()
    return [{key: value for key, value in json.loads(row).items() if key != "id"} for row in rows]


def fill(root, count):
    bodies = real_decisions(gate := InProcess(root))
    start = log.now_us() - 170 * DAY_US
    for first in range(len(bodies), count, 200):
        who = {"session": f"session-{first // 200:028}", "host": ("claude", "codex", "gemini")[first // 200 % 3]}
        with gate.service.log.entry() as entry:
            for n in range(first, first + 200):
                when, body = {"time": timestamp(start + n * (170 * DAY_US // count))}, bodies[n % len(bodies)]
                entry.append("decision", body | who | when, decision := log.new_id())
                if body["verdict"] == "allow" and n % 2:
                    entry.append("outcome", {"decision": decision, "outcome": "ran"} | when)
    gate.service.log.checkpoint()
    gate.policy(CANDIDATE)
    return gate.places, str(gate.workspace)


def indexing(service, _project):
    return index.catch_up(service.log.database)


def pages(service, _project):
    def first_page(wanted):
        return list(map(json.dumps, search.page(service.log.database, wanted, 50).records))

    now = log.now_us()
    filters = {
        "no filter": {},
        "deny": {"verdicts": ["deny"]},
        "one old session": {"session": f"session-{40:028}"},
        "a day, 150 days ago": {"since_us": now - 150 * DAY_US, "until_us": now - 149 * DAY_US},
        "rule and host": {"rule": "push", "host": "codex"},
        "a path glob": {"path": "src/part7/**", "action": "write"},
        "three common values that never meet": {"host": "codex", "verdicts": ["deny"], "action": "network"},
        "a glob that matches nothing": {"path": "**/*.tfstate"},
        "a glob of wildcards that matches nothing": {"path": "*secret*"},
    }
    rows = {}
    for name, fields in filters.items():
        times = [timed(first_page, RecordFilter(**fields))[0] for _ in range(5)]
        rows[f"First page: {name}"] = ms(statistics.median(times))
    return rows


def counting(service, _project):
    return {"Counts by rule": ms(timed(search.count, service.log.database, RecordFilter(), "rule")[0])}


def verifying(service, _project):
    *_, report = verify(service.log)
    assert not report.problems
    return report.checked


def exporting(service, project):
    with open(f"{project}/export.jsonl", "w") as file:
        file.writelines(piece.text for piece in export(service, None, ExportLogRequest()))
    return service.log.head.seq


def verifying_the_export(service, project):
    with open(f"{project}/export.jsonl", "rb") as file:
        checked = sealed.check(file, service.log.signer.public_key)
    assert not checked.problems
    return checked.records


def replaying(service, project):
    pieces = export(service, None, ExportLogRequest(workspace=project, unsigned=True))
    history = History((line for piece in pieces for line in piece.text.splitlines()), service.places.home)
    replay = Replay(Candidate.read(service.places, project), history.policy)
    assert sum(1 for _ in filter(None, map(replay.flip, history)))
    return replay.replayed


def measure(job, places, project):
    """Its rows of the table, and its peak memory. A job returns rows, or how many records it went through."""
    taken, found = timed(job, Gate(places, Database.local(places.state)), project)
    rate = f"{job.__name__.replace('_', ' ').capitalize()}, records a second"
    rows = found if isinstance(found, dict) else {rate: f"{found / taken:,.0f}"}
    return rows, resident_mib("self", "VmHWM")


def column(count):
    with (
        tempfile.TemporaryDirectory() as root,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        places, project = pool.submit(fill, Path(os.path.realpath(root)), count).result()
        size = {"The database, before its index": f"{os.path.getsize(f'{places.state}/cedargate.db') >> 20:,} MiB"}
        jobs = indexing, pages, counting, verifying, exporting, verifying_the_export, replaying
        rows, peaks = zip(*(pool.submit(measure, job, places, project).result() for job in jobs), strict=True)
    return reduce(or_, rows) | {"Peak memory of any of these": f"{max(peaks):.0f} MiB"} | size


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [scaled(50_000)]
    side_by_side("The log", {f"{count:,} decisions": column(count) for count in sizes})
