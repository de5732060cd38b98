"""Each record arrives once, and a history that changes is noticed. On both databases."""

import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from sqlalchemy import delete, select, update

from authz.clock import now_us
from authz.errors import ServiceError
from authz.hub import joining
from authz.hub.membership import HubConnection, credentials_of, read_token
from authz.hub.outbox import Outbox
from authz.policy.config import Retention
from authz.store.hub_tables import members
from authz.store.retention import prune
from authz.store.tables import checkpoints, records
from authz.v1 import authz_pb2 as pb
from authz.v1.hub_pb2 import SyncRequest
from tests.hub.team import NO_DOCS, Team, eventually
from tests.scratch import put


@pytest.fixture
def team(tmp_path, store_url, monkeypatch):
    with Team(tmp_path, store_url, monkeypatch) as team:
        yield team


def chain(database, gate):
    query = select(*list(records.c)[1:]).where(records.c.machine == gate.service.log.signer.machine)
    with database.read() as connection:
        return connection.execute(query.order_by(records.c.n)).all()


def edit(gate, statement):
    with closing(sqlite3.connect(gate.state / "cedargate.db")) as connection, connection:
        connection.execute(statement)


def test_a_batch_that_comes_twice_or_late_is_kept_once(team):
    gate = team.machine("laptop")
    gate.flush()
    outbox, connection = (
        Outbox(gate.service.log, lambda _: []),
        HubConnection(credentials_of(gate.places, "machine"), 9),
    )
    gate.check(exec="cat 'é\\\t.txt'")
    early = outbox.request()
    assert [connection.call("Sync", early).stored for _ in range(2)] == [early.head] * 2
    gate.check(read=".env")
    gate.flush()
    assert connection.call("Sync", early).alarm == ""
    assert chain(team.hub.database, gate) == chain(gate.service.log.database, gate)
    assert team.json("log", "verify")[0]["problems"] == []


def test_a_machine_whose_calls_never_stop_still_pauses_between_exchanges(team):
    exchanges, pauses, gate = [], [], team.machine("laptop")

    class Stopping(threading.Event):
        def wait(self, _seconds):
            pauses.append(len(exchanges))
            return True

    def a_call_in_each_exchange(_):
        exchanges.append(gate.check(read="README.md"))
        if len(exchanges) == 5:
            stopping.set()
        return []

    gate.flush()
    team.restarted(gate, a_call_in_each_exchange).service.hub.start(stopping := Stopping())
    assert eventually(lambda: pauses) == [1]
    assert chain(team.hub.database, gate) == chain(gate.service.log.database, gate)


def test_with_the_hub_down_calls_are_decided_and_their_records_wait_even_past_retention(team):
    gate = team.machine("laptop")
    gate.check(read="README.md")
    gate.flush()
    team.stop()
    assert [gate.check(read=name).verdict for name in ("README.md", ".env")] == [pb.VERDICT_ALLOW, pb.VERDICT_DENY]
    with pytest.raises(ServiceError, match="cannot be reached"):
        gate.flush()
    assert list(prune(gate.service.log, Retention(), now_us() + 200 * 86_400_000_000)) == [1]
    team.start()
    team.restarted(gate).flush()
    assert [record["verdict"] for record in team.json("log")] == ["deny", "allow", "allow"]
    assert team.json("log", "verify")[0]["ok"]


def test_a_hub_that_was_restored_from_a_backup_is_sent_the_rest_again(team):
    gate = team.machine("laptop")
    gate.flush()
    backup = gate.service.log.head
    gate.check(read="README.md")
    gate.flush()
    with team.hub.database.write() as connection:
        machine = gate.service.log.signer.machine
        for table in (records, checkpoints):
            connection.execute(delete(table).where(table.c.machine == machine, table.c.seq > backup.seq))
        connection.execute(update(members).where(members.c.id == machine), backup._asdict())
    gate.flush()
    assert chain(team.hub.database, gate) == chain(gate.service.log.database, gate)


@pytest.mark.parametrize(
    ("damage", "alarm"),
    [
        ("DELETE FROM records WHERE verdict = 'deny'", "are missing"),
        ("DELETE FROM records WHERE verdict != ''", "are missing"),
        ("UPDATE records SET body = replace(body, 'deny', 'allow')", "was edited"),
        ("UPDATE checkpoints SET signature = '00'", "not signed by this machine"),
    ],
)
def test_damage_before_sending_is_noticed(team, damage, alarm):
    gate = team.machine("laptop")
    gate.check(read=".env")
    gate.check(read="README.md")
    gate.service.log.checkpoint()
    edit(gate, damage)
    with pytest.raises(ServiceError, match=alarm):
        gate.flush()
    assert "history" in team.member("laptop")["flags"]
    assert team.json("log", "verify", expect=1)[0]["problems"][0].startswith("laptop: ")
    assert alarm in team.json("log", "--governance", "--machine", "hub")[0]["summary"]


@pytest.mark.parametrize(("calls", "alarm"), [(0, "cut short"), (1, "rewritten"), (3, "rewritten")])
def test_a_log_that_is_wound_back_with_its_checkpoint_is_noticed_and_the_hub_keeps_its_copy(team, calls, alarm):
    gate = team.machine("laptop")
    gate.check(read="README.md")
    reached = gate.flush()
    shutil.copy(gate.state / "checkpoint.json", gate.root / "earlier")
    hidden = gate.check(read=".env")
    gate.flush()
    for table in ("records", "checkpoints"):
        edit(gate, f"DELETE FROM {table} WHERE seq > {reached}")
    shutil.copy(gate.root / "earlier", gate.state / "checkpoint.json")
    gate.restart()
    for _ in range(calls):
        gate.check(read="README.md")
    with pytest.raises(ServiceError, match=alarm):
        team.restarted(gate).flush()
    assert alarm in team.member("laptop")["problem"]
    assert [record["id"] for record in team.json("log", "--verdict", "deny")] == [hidden.id]


def test_an_edit_in_the_hubs_database_shows(team):
    gate = team.machine("laptop")
    denied = gate.check(read=".env")
    gate.flush()
    with team.hub.database.write() as connection:
        connection.execute(update(records).where(records.c.id == denied.id), {"verdict": "allow"})
    assert f"({denied.id}) was edited" in team.cli("log", "verify", expect=1).stdout


def test_one_machines_malformed_records_spoil_nothing_for_the_fleet(team):
    sound, odd = team.machine("sound"), team.machine("odd")
    denied = sound.check(read=".env")
    sound.flush()
    with odd.service.log.entry() as entry:
        entry.append("decision", {"verdict": "deny", "rules": [{"id": 5}, 7], "user": "\0\ud800", "operations": 3})
        entry.append("outcome", {"decision": denied.id, "outcome": "ran"})
        entry.append("change", {"change": []})
    odd.flush()
    assert [line.split("\t")[2:4] for line in team.cli("log").stdout.splitlines()] == [
        ["odd", "damaged"],
        ["sound", "deny"],
    ]
    assert "outcome" not in team.json("log", "show", denied.id)[0]
    assert team.json("log", "--outcome", "ran") == []
    assert team.json("ledger", "list", expect=1)[0]["damaged"]


def test_a_ledger_that_a_new_log_carries_again_is_listed_once(team):
    gate = team.machine("laptop")
    decision = gate.check(write="src/app.py").id
    change = {"id": "c" * 16, "decision": decision, "turn": "", "task": "", "session": "s1", "undo": "rollback"}
    change |= {"actor": {}, "violations": []}

    def ledger(position):
        return [] if position else [(1, change)]

    team.restarted(gate, ledger).flush()
    team.cli("revoke", "laptop", "--yes")
    gate.service.log.database.close()
    for path in (*gate.state.glob("cedargate.db*"), gate.state / "checkpoint.json", gate.state / "keys/machine"):
        path.unlink()
    joining.leave(gate.places, "machine")
    joining.join(gate.places, *read_token(team.token("laptop")))
    team.restarted(gate, ledger).flush()
    assert [one["id"] for one in team.json("ledger", "list")] == [change["id"]]
    assert team.json("ledger", "show", change["id"])[0]["machine_name"] == "laptop"
    assert len(team.json("log", "show", decision)[0]["joined"]["changes"]) == 1


@pytest.mark.parametrize("text", ["not json", "[5]", '[{"name": "builtin"}]'])
def test_one_machines_unreadable_policy_or_borrowed_id_spoils_nothing_for_the_fleet(team, text):
    sound, odd = team.machine("sound"), team.machine("odd")
    allowed = sound.check(write="docs/guide.md")
    with closing(HubConnection(credentials_of(odd.places, "machine"), 9)) as connection:
        connection.call("Sync", SyncRequest(policies={allowed.policy_version: text}))
    with odd.service.log.entry() as entry:
        entry.append("decision", {"accesses": 5}, allowed.id)
    for gate in (odd, sound):
        gate.flush()
    put(team.root / "next/policies/team.cedar", NO_DOCS)
    assert [flip["change"] for flip in team.json("policy", "replay", team.root / "next")] == ["stricter"]
    assert "malformed" in team.cli("policy", "replay", team.root / "next", "--fail-on-looser", expect=1).said
    assert f"{allowed.id}@sound" in team.cli("log", "show", allowed.id, expect=1).said
    assert team.json("log", "show", f"{allowed.id}@sound")[0]["joined"]["rules"]
