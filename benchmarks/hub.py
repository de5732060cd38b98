"""How fast one replica takes records in, and how fast it answers over a large log.

    python benchmarks/hub.py [RECORDS]

PostgreSQL, the replica and the simulated machines all run on this machine. Each machine has its own certificate,
connection and signed chain of real decisions, and sends 50 records at a time as soon as the last are acknowledged: that
is what each of 200 would have every two seconds at 5,000 a second. PostgreSQL has its default settings.

The large log is those records and their index, copied in SQL, each copy earlier in time and with its own sessions.
The default is a million; ten million take several minutes.
"""

import os
import secrets
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from authz.clock import now_us
from authz.hub import certificates, joining
from authz.hub.membership import HubConnection, read_token
from authz.store.chain import Key, Link
from authz.store.index import BLOCK, MARK
from authz.store.log import Entry, new_id
from authz.text import QUARTER_US
from authz.v1 import hub_pb2 as pb
from authz.v1.admin_pb2 import ListRecordsRequest, RecordFilter
from benchmarks._measure import bar, ms, scaled, table, timed
from benchmarks.log import DAY_US, real_decisions
from cedargate.admin import HubAdmin
from tests.hub.team import account, free_address, replica_process
from tests.postgresql import PostgreSQL
from tests.scratch import InProcess

MACHINES, BATCH, ROUNDS = 200, 50, scaled(20)
DAYS = 170


def simulated(number, token, bodies):
    """An enrolled machine's connection, and all that it will send."""
    key, tls = Key(new_id(), secrets.token_bytes(32)), certificates.new_key()
    _, invitation = read_token(token)
    answer = HubConnection(invitation, 60).call("Enrol", joining.enrolment(certificates.public_pem(tls), key))
    connection = HubConnection(invitation._replace(identity=answer.certificate + certificates.private_pem(tls)), 60)
    connection.call("Sync", pb.SyncRequest())
    requests, head = [], Link()
    for turn in range(ROUNDS):
        entry = Entry(None, key.machine, head)
        who = {"session": f"session-{number:014}{turn // 4:014}", "host": ("claude", "codex", "gemini")[number % 3]}
        while len(entry.rows) < BATCH:
            body = bodies[(number * 997 + entry.head.seq) % len(bodies)]
            entry.append("decision", body | who, decision := new_id())
            if body["verdict"] == "allow" and len(entry.rows) % 3 == 2 and len(entry.rows) < BATCH:
                entry.append("outcome", {"decision": decision, "outcome": "ran"})
        signed = pb.SignedLink(**entry.head._asdict(), signature=key.sign(entry.head).signature)
        records = [{name: value for name, value in row.items() if name != "machine"} for row in entry.rows]
        requests.append(pb.SyncRequest(after=head.seq, head=entry.head.seq, records=records, checkpoint=signed))
        requests[-1].seen_bundle = answer.orders.bundle.signature
        head = entry.head
    return connection, requests


def send(machine):
    connection, requests = machine
    for request in requests:
        answer = connection.call("Sync", request)
        assert (answer.stored, answer.alarm) == (request.head, "")


def intake(root, admin):
    bodies = [{key: value for key, value in body.items() if key != "time"} for body in real_decisions(InProcess(root))]
    invitation = pb.InviteRequest(names=[f"m{n}" for n in range(MACHINES)], role="machine", seconds=600)
    tokens = admin.connection.call("Invite", invitation).tokens
    machines = [simulated(number, token, bodies) for number, token in enumerate(tokens)]
    count, start = MACHINES * BATCH * ROUNDS, time.perf_counter()
    with ThreadPoolExecutor(MACHINES) as pool:
        list(pool.map(send, machines))
    committed = time.perf_counter() - start
    next(admin.records(RecordFilter(), 1))
    indexed = time.perf_counter() - start
    load = os.getloadavg()[0]
    walked, (*_, report) = timed(list, admin.verify())
    assert (report.problems, report.checked >= count) == ([], True)
    rates = {
        "Committed": count / committed,
        "Committed and indexed": count / indexed,
        "`hub log verify`": report.checked / walked,
    }
    table(
        [f"{count:,} records from {MACHINES} machines, at load {load:.1f}", "A second"],
        [[name, f"{rate:,.0f}"] for name, rate in rates.items()],
    )
    bar("Records a second into one replica, indexed", count / indexed, least=5000)


def multiply(server, name, wanted):
    """Copy the log, with nothing logged or indexed meanwhile, and then build the table's indexes."""
    server.run("pg_ctl", "stop")
    server.start("-c wal_level=minimal -c max_wal_senders=0 -c fsync=off -c maintenance_work_mem=1GB")
    with server.connect(name) as sql, sql.transaction():
        count, last = sql.execute("SELECT count(*), max(n) FROM records").fetchone()
        indexes = [row[0] for row in sql.execute("SELECT indexdef FROM pg_indexes WHERE indexname ~ '^records_[^p]'")]
        copies, blocks = -(-wanted // count), last // BLOCK + 1
        quarters = DAYS * DAY_US // QUARTER_US // copies
        each = f"generate_series(0, {copies - 1}) AS c"
        earlier, own = f"({copies - 1} - c) * {quarters}::bigint", "lpad(to_hex(c), 3, '0')"
        sql.execute(f"""
            CREATE TEMPORARY TABLE seed AS SELECT * FROM records ORDER BY n;
            CREATE TEMPORARY TABLE terms AS SELECT * FROM postings WHERE field != '{MARK}';
            TRUNCATE records, postings;
            DROP INDEX records_chain, records_id, records_call;
            ALTER TABLE records DROP CONSTRAINT records_pkey;
            ALTER TABLE postings DROP CONSTRAINT postings_pkey;
            INSERT INTO records (n, seq, time_us, id, call, session, machine, kind, verdict, workspace, digest, hash, salt, body)
            SELECT r.* FROM {each}, LATERAL (
                SELECT n + c * {blocks * BLOCK}, seq + c * {last}, time_us - {earlier} * {QUARTER_US}, {own} || substr(id, 4),
                    {own} || substr(call, 4), session || c, machine, kind, verdict, workspace, digest, hash, salt, body
                FROM seed OFFSET 0) AS r;
            INSERT INTO postings (field, block, value, bits)
            SELECT field, block + c * {blocks}, CASE field WHEN 'session' THEN value || c
                WHEN 'time' THEN lpad((value::bigint - {earlier})::text, 9, '0') ELSE value END, bits
            FROM terms, {each} ORDER BY 2;
            ALTER TABLE records ADD PRIMARY KEY (n);
            ALTER TABLE postings ADD PRIMARY KEY (field, block, value);
            INSERT INTO postings (field, block, value, bits) SELECT '{MARK}', n, id, '' FROM records ORDER BY n DESC LIMIT 1;
            {"; ".join(indexes)};
            ANALYZE
        """)
        (size,) = sql.execute("SELECT pg_size_pretty(pg_database_size(current_database()))").fetchone()
    server.run("pg_ctl", "stop")
    server.start()
    return f"{copies * count:,} records ({size})"


def pages(admin, size):
    now = now_us()
    filters = {
        "no filter": {},
        "deny": {"verdicts": ["deny"]},
        "one machine's denials": {"machine": "m7", "verdicts": ["deny"]},
        "the oldest session": {"session": f"session-{7:014}{0:014}0"},
        "a week, 150 days ago": {"since_us": now - 150 * DAY_US, "until_us": now - 143 * DAY_US},
        "rule and host": {"rule": "push", "host": "codex"},
        "a path glob": {"path": "src/part7/**", "action": "write"},
        "three common values that never meet": {"host": "codex", "verdicts": ["deny"], "action": "network"},
        "a glob that matches nothing": {"path": "**/*.tfstate"},
        "a glob of wildcards that matches nothing": {"path": "*secret*"},
    }
    rows, medians = [], {True: [], False: []}
    for name, fields in filters.items():
        request = ListRecordsRequest(filter=RecordFilter(**fields), page_size=50)
        times, answers = zip(*(timed(admin.connection.call, "ListRecords", request) for _ in range(5)), strict=True)
        rows.append([name, len(answers[0].records), ms(statistics.median(times)), ms(times[0])])
        medians[bool(answers[0].records)].append(statistics.median(times) * 1000)
    table([f"First page of {size}, at load {os.getloadavg()[0]:.1f}", "Records", "Time", "The first time"], rows)
    bar("The hub's slowest first page that has records, in ms", max(medians[True]), most=200)
    bar("The hub's slowest first page that is empty, in ms", max(medians[False]), most=200)


@contextmanager
def replica(root, url, address):
    with replica_process(root / "hub", url, "--listen", address) as process:
        try:
            yield HubAdmin(account(root / "hub"))
        finally:
            process.terminate()


def main(wanted):
    with tempfile.TemporaryDirectory() as directory, PostgreSQL.started() as server:
        root, url, address = Path(directory).resolve(), server.database(), free_address()
        account(root / "hub")
        with replica(root, url, address) as admin:
            intake(root / "machine", admin)
        size = multiply(server, url.database, wanted)
        with replica(root, url, address) as admin:
            pages(admin, size)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else scaled(1_000_000))
