"""A check among 1,000 leases against one among none, and the board of 1,000 tasks with 100,000 events."""

import os
import random
import statistics
from contextlib import ExitStack
from unittest.mock import patch

from sqlalchemy import insert

from authz.directing import direct
from authz.service.gate import Gate
from authz.store.database import Database
from authz.store.tables import task_events
from authz.work.tasks.events import rebuilt
from authz.work.tasks.model import Event
from benchmarks._measure import bar, interleaved, ms, scaled, scratch, table, timed
from cedargate import Client
from cedargate.admin import Admin
from tests.work.office import PROPOSAL

LEASES, TASKS, EVENTS_EACH = scaled(1000), scaled(1000), 100
CALLS = {
    "A read": lambda n, part: ("read", f"src/part{part}/file{n}.py"),
    "A write that is denied": lambda n, part: ("write", f"src/part{part}/file{n}.py"),
    "A command": lambda n, part: ("exec", f"grep -n x src/part{part}/file{n}.py | head -5"),
    "A write under its own lease": lambda n, _: ("write", f"own/file{n}.py"),
}


def supervised(stack):
    machine = stack.enter_context(scratch())
    machine.cli("init", "--host", "claude", "--preset", "supervised")
    return machine


def leased(stack, count):
    """The asker has one lease. The others are other holders', on three shapes of glob."""
    machine = supervised(stack)
    admin, shapes = Admin(machine.places).connection, ["src/part{}/**", "lib/part{}/*.py", "docs/{{a,b}}/page{}.md"]
    for holder, glob in [("python", "own/**"), *((f"host{n}", shapes[n % 3].format(n)) for n in range(count))]:
        direct(admin, str(machine.workspace), "lease.grant", write=[glob], to=holder, seconds=3600)
    with patch.dict(os.environ, machine.env, clear=True):
        client = stack.enter_context(Client(machine.workspace, profile=""))
    assert client.check("write", "own/a")
    assert ("locked" in client.check("write", "src/part0/a").message) == bool(count)
    return client


def checks():
    with ExitStack() as stack:
        clients, rows = {count: leased(stack, count) for count in (0, LEASES)}, []
        for name, call in CALLS.items():

            def check(client, call=call):
                return lambda k: timed(client.check, *call(k, random.randrange(LEASES)))[0]

            none, many = interleaved(
                {n: check(client) for n, client in clients.items()}, scaled(100), together=10
            ).values()
            rows.append([name, ms(none), ms(many), many / none])
    table(["Check", "No other lease", f"{LEASES:,} leases", "Ratio"], [[*row[:3], f"{row[3]:.2f}"] for row in rows])
    bar("A check among 1,000 leases, against none", max(row[3] for row in rows), most=1.3)


def history(sheet, n):
    """Each task changes 97 files, one by one. Half of them have ended."""
    steps = [
        ("proposed", {"proposal": PROPOSAL, "digest": "0"}),
        ("approved", {"policy_version": "0", "to": "approved"}),
    ]
    steps += [
        ("changed", {"unseen": [f"src/part{n}/file{k}.py"], "outside": [], "refused": []})
        for k in range(EVENTS_EACH - 3)
    ]
    steps += [("moved", {"to": "cancelled" if n % 2 else "implementing"})]
    place = {"task": f"t-{n:08x}", "workspace": sheet.workspace, "time": sheet.now, "actor": "user:test"}
    return [Event(**place, seq=seq, kind=kind, data=data) for seq, (kind, data) in enumerate(steps, 1)]


def board():
    with ExitStack() as stack:
        machine = supervised(stack)
        machine.stop()
        gate = Gate(machine.places, Database.local(machine.places.state))
        with gate.books.writing(project := str(machine.workspace)) as sheet:
            for events in (history(sheet, n) for n in range(TASKS)):
                stored = [{"task": event.task, "seq": event.seq, "body": event.model_dump_json()} for event in events]
                sheet.entry.connection.execute(insert(task_events), stored)
                sheet.put(rebuilt(events))
        gate.log.database.close()
        admin = Admin(machine.places).connection
        first, tasks = timed(direct, admin, project, "task.board")
        later = statistics.median(timed(direct, admin, project, "task.board")[0] for _ in range(9))
        whole, _ = timed(machine.cli, "task", "board")
        replay, results = timed(direct, admin, project, "task.replay")
    assert len(tasks) == TASKS
    assert sum(result["count"] for result in results if not result["differing"]) == TASKS * EVENTS_EACH
    rows = {
        "The board over gRPC, first after a start": first,
        "The same, later": later,
        "`task board`": whole,
        "Replaying all": replay,
    }
    table(
        [f"{TASKS:,} tasks, {TASKS * EVENTS_EACH:,} events", "Time"],
        [[name, ms(taken)] for name, taken in rows.items()],
    )
    bar("The board of 1,000 tasks, in seconds", first, most=1)


checks()
board()
