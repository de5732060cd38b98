"""Two replicas behind a balancer, and three machines under load. A replica is killed, and then PostgreSQL."""

import itertools
import select
import shutil
import socket
import socketserver
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from authz.connection import Connection
from authz.errors import CedargateError
from authz.hub.core import Hub
from authz.store import index, search
from authz.store.chain import Link
from authz.store.database import Database
from authz.store.verify import verify_among
from authz.v1 import authz_pb2 as pb
from authz.v1.admin_pb2 import RecordFilter
from cedargate.admin import Admin, HubAdmin
from tests.hub.team import account, eventually, free_address, replica_process
from tests.postgresql import PostgreSQL
from tests.scratch import Machine


class Balancer(socketserver.ThreadingTCPServer):
    """Passes TCP through to each replica in turn."""

    daemon_threads, block_on_close = True, False

    def __init__(self, addresses):
        super().__init__(("127.0.0.1", 0), None)
        self._ports = itertools.cycle(int(address.partition(":")[2]) for address in addresses)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", next(self._ports))) as replica:
            other = {request: replica, replica: request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


class Agent:
    """Reads all the time, and keeps asking to push."""

    def __init__(self, machine):
        self.machine, self.decided, self.pushed = machine, [], 0
        self._connection = Connection(machine.places.state, "host")
        session = pb.Session(host="test", workspace=str(machine.workspace), id="s1")
        self._token = self._connection.call("OpenSession", pb.OpenSessionRequest(session=session)).token

    def work(self, stopping):
        for n in itertools.count():
            operations = [pb.Operation(read=f"src/{n}-{k}.py") for k in range(5)] + [pb.Operation(exec="git push")] * 2
            calls = [pb.Call(token=self._token, id=f"{n}-{k}", operations=[one]) for k, one in enumerate(operations)]
            decisions = self._connection.call("CheckBatch", pb.CheckBatchRequest(calls=calls)).decisions
            assert {decision.verdict for decision in decisions[:5]} == {pb.VERDICT_ALLOW}
            self.decided += [decision.id for decision in decisions]
            self.pushed += sum(decision.verdict == pb.VERDICT_ALLOW for decision in decisions[5:])
            if stopping.wait(0.05):
                return


def repeating(stopping, chore):
    while not stopping.wait(0.05):
        with suppress(CedargateError):
            chore()


def test_nothing_is_lost_or_doubled_and_no_approval_is_spent_twice(tmp_path):
    with ExitStack() as stack:
        database, addresses = stack.enter_context(PostgreSQL.started()), [free_address(), free_address()]
        balancer, url = stack.enter_context(Balancer(addresses)), database.database()
        stack.callback(balancer.shutdown)
        owner, second, replicas = Machine(tmp_path / "owner"), account(tmp_path / "second"), []
        for places, address in zip((owner.places, second), addresses, strict=True):
            options = "--listen", address, "--address", f"127.0.0.1:{balancer.server_address[1]}"
            replicas.append(stack.enter_context(replica_process(tmp_path / places.home, url, *options)))
            stack.callback(replicas[-1].kill)
            shutil.copytree(owner.state / "keys", f"{second.state}/keys", dirs_exist_ok=True)
        alice, machines = Machine(tmp_path / "alice"), [Machine(tmp_path / f"m{n}") for n in range(3)]
        alice.cli("hub", "join", owner.json("hub", "invite", "alice", "--role", "approver")[0]["token"])
        for machine, invitation in zip(machines, owner.json("hub", "invite", "m0", "m1", "m2"), strict=True):
            stack.callback(machine.stop)
            machine.cli("hub", "join", invitation["token"], "--yes")
            machine.cli("init", "--host", "claude", "--no-sandbox")
        agents, stopping, approver = list(map(Agent, machines)), threading.Event(), HubAdmin(alice.places)

        def approve_all():
            for approval in list(approver.approvals()):
                approver.answer(approval["id"], approve=True)

        def each_goes_on(measure, by):
            before = list(map(measure, agents))
            eventually(lambda: all(measure(agent) >= count + by for agent, count in zip(agents, before, strict=True)))

        pool = stack.enter_context(ThreadPoolExecutor(8))
        stack.callback(stopping.set)
        # Flushing all the time keeps batches in flight when the blows fall.
        running = [
            pool.submit(repeating, stopping, chore)
            for chore in (approve_all, approve_all, *(Admin(one.places).flush for one in machines))
        ]
        running += [pool.submit(agent.work, stopping) for agent in agents]
        each_goes_on(lambda agent: agent.pushed, 2)
        replicas[0].kill()
        each_goes_on(lambda agent: agent.pushed, 2)
        database.crash()
        each_goes_on(lambda agent: len(agent.decided), 140)
        assert "cannot be" in machines[0].cli("log", "flush", expect=1).stderr
        database.start()
        each_goes_on(lambda agent: agent.pushed, 2)
        stopping.set()
        for job in running:
            job.result()

        for machine in machines:
            eventually(lambda machine=machine: not machine.cli("log", "flush", expect=None).returncode)
        answered = Counter(
            one["approval"]
            for one in approver.records(RecordFilter(governance=True, machine="hub"))
            if one["kind"] == "approved"
        )
        for n, agent in enumerate(agents):
            records = list(approver.records(RecordFilter(machine=f"m{n}")))
            assert [record["id"] for record in reversed(records)] == agent.decided
            spent = [record["approval"] for record in records if record["verdict"] == "allow" and "approval" in record]
            assert [answered[approval] for approval in set(spent)] == [1] * agent.pushed
        assert list(approver.verify())[-1].problems == []
        assert [member["problem"] for member in owner.json("hub", "members") if member["role"] == "machine"] == [""] * 3


def test_replicas_that_write_and_index_at_once_keep_one_chain_and_one_index(tmp_path, postgresql):
    url, places = postgresql.database(), account(tmp_path)
    hubs = [Hub(places, Database(url), "") for _ in range(2)]

    def write(n):
        with hubs[n % 2].entry() as entry:
            entry.append("decision", {"verdict": "deny"})
        index.catch_up(hubs[n % 2].database)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(60)))
    *_, report = verify_among(hubs[0].database, hubs[0].authority.log_key, Link())
    assert (report.problems, report.signed_through) == ([], 60)
    assert search.count(hubs[1].database, RecordFilter(), "verdict")[0] == {"deny": 60}
    for hub in hubs:
        hub.database.close()
