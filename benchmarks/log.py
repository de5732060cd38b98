"""Searching, verifying and replaying a large log.

    python benchmarks/log.py [DECISIONS]...

Real decisions on 6,000 calls are logged again and again, over 170 days, in sessions of 200 calls. Half of the allowed
ones get an outcome. Each measurement runs in a process of its own, so that its peak memory is its own.
"""

import json
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from authz.service.export import export
from authz.service.gate import Gate
from authz.store import index, log, sealed, search
from authz.store.database import Database
from authz.store.verify import verify
from authz.text import timestamp
from authz.v1.admin_pb2 import ExportLogRequest, RecordFilter
from cedargate.exports import History
from cedargate.owner.candidate import Candidate
from cedargate.owner.replay import Replay
from tests.scratch import InProcess

DAY_US = 86_400_000_000
CANDIDATE = '@id("new") forbid (principal, action in Action::"change", resource in Glob::"src/part7/**");'


def calls(gate):
    chance = random.Random(1)
    for n in range(6000):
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
    for name, fields in filters.items():
        times = []
        for _ in range(5):
            start = time.perf_counter()
            found = list(map(json.dumps, search.page(service.log.database, RecordFilter(**fields), 50).records))
            times.append(time.perf_counter() - start)
        print(f"  first page, {name}: {statistics.median(times) * 1000:.0f} ms ({len(found)} records)", flush=True)


def counting(service, _project):
    return search.count(service.log.database, RecordFilter(), "rule")[1]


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
    service = Gate(places, Database.local(places.state))
    start, cpu = time.perf_counter(), time.process_time()
    count = job(service, project)
    took, cpu = time.perf_counter() - start, time.process_time() - cpu
    rate = f"{count / took:,.0f} a second ({count / cpu:,.0f} of CPU time), {took:.2f} s, " if count else ""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"  {job.__name__.replace('_', ' ')}: {rate}peak {peak} MiB", flush=True)


def main(sizes):
    for count in sizes:
        with (
            tempfile.TemporaryDirectory() as root,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            places, project = pool.submit(fill, Path(os.path.realpath(root)), count).result()
            print(f"{count:,} decisions, {os.path.getsize(f'{places.state}/cedargate.db') >> 20} MiB", flush=True)
            for job in (indexing, pages, counting, verifying, exporting, verifying_the_export, replaying):
                pool.submit(measure, job, places, project).result()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100_000, 1_000_000])
