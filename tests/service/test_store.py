"""The store's conformance suite: every test runs on both databases. So do those of tests/hub/test_intake.py."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import URL, create_engine, delete, update

import authz.store.hub_tables  # noqa: F401 - they add themselves to `metadata`
from authz.clock import now_us
from authz.errors import StoreError
from authz.policy.config import Retention
from authz.service.export import export
from authz.service.gate import Gate
from authz.store import index, search
from authz.store.database import Database
from authz.store.projects import stored_layers
from authz.store.retention import prune
from authz.store.tables import metadata, records
from authz.store.verify import verify
from authz.v1 import authz_pb2 as pb
from authz.v1.admin_pb2 import ExportLogRequest, RecordFilter


@pytest.fixture
def gate(gate, store_url):
    gate.service.log.database.close()
    gate.service = Gate(gate.places, Database(store_url))
    return gate


def test_the_migrations_build_the_tables(gate):
    with gate.service.log.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_the_service_decides_searches_exports_prunes_and_verifies(gate):
    denied = gate.check(exec="cat .env é", session={"id": "a\0b"})
    waiting = gate.check(write="AGENTS.md", session={"prompts": False})
    gate.service.answer(waiting.approval, 0, approve=True)
    approved = gate.call(write="AGENTS.md", call={"id": "c1"})
    assert gate.service.check([approved])[0].verdict == pb.VERDICT_ALLOW
    gate.service.report(approved.token, "c1", pb.OUTCOME_RAN)
    assert gate.records()[0]["outcome"] == "ran"
    assert [record["id"] for record in gate.records(verdicts=["deny"], action="read")] == [denied.id]
    assert len(gate.records(path="(?i)**/.ENV", since_us=1, outcome="none")) == 1
    assert denied.id in "".join(
        piece.text for piece in export(gate.service, None, ExportLogRequest(workspace=str(gate.workspace)))
    )
    gate.check(read="README.md")
    assert list(prune(gate.service.log, Retention(), now_us() + 200 * 86_400_000_000)) == [1], "the approved call stays"
    gate.service.keep_house()
    *_, report = verify(gate.service.log)
    assert (report.problems, report.signed_through) == ([], report.total)


def test_a_transaction_that_fails_leaves_nothing_and_the_next_goes_on(gate):
    log = gate.service.log
    gate.check(read="README.md")
    with pytest.raises(StoreError), log.entry() as entry:  # noqa: PT012
        entry.append("first", {})
        entry.rows.append(entry.rows[0])
    gate.check(read="README.md")
    assert gate.records(governance=True)[0]["kind"] != "first"
    assert list(verify(log))[-1].problems == []


def test_racing_calls_spend_an_approval_once(gate):
    gate.service.answer(gate.check(write="AGENTS.md", session={"prompts": False}).approval, 0, approve=True)
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(lambda n: gate.check(write="AGENTS.md", call={"id": f"c{n}"}).verdict, range(16)))
    assert verdicts.count(pb.VERDICT_ALLOW) == 1


def test_pages_and_counts_are_whole_across_blocks(gate):
    database, count = gate.service.log.database, index.BLOCK + 50
    with gate.service.log.entry() as entry:
        for n in range(count):
            entry.append("decision", {"verdict": "allow" if n % 3 else "deny", "user": "tab\tand\0nul", "number": n})
    found, before = [], 0
    while not found or before:
        page, before, _ = search.page(database, RecordFilter(verdicts=["deny"]), 500, before)
        found += [record["number"] for record in page]
    assert found == list(range(0, count, 3))[::-1]
    assert search.count(database, RecordFilter(user="tab\tand\0nul"), "verdict")[0]["deny"] == len(found)


@pytest.mark.parametrize(
    ("damage", "problem"), [(update(records).values(body="{}"), "was edited"), (delete(records), "is missing")]
)
def test_damage_shows(gate, damage, problem):
    first = gate.check(read="README.md")
    gate.check(read="README.md")
    with gate.service.log.database.write() as connection:
        connection.execute(damage.where(records.c.id == first.id))
    assert problem in list(verify(gate.service.log))[-1].problems[0]


def test_a_freeze_outlasts_a_restart(gate, store_url):
    gate.service.freezes.set("s1", "", lift=False)
    gate.service.log.database.close()
    gate.service = Gate(gate.places, Database(store_url))
    assert gate.check(read="README.md").verdict == pb.VERDICT_DENY
    assert gate.check(read="README.md", session={"id": "s2"}).verdict == pb.VERDICT_ALLOW


def test_a_store_of_the_first_revision_opens_with_what_it_held(tmp_path):
    url = URL.create("sqlite", database=str(tmp_path / "old.db"))
    with create_engine(url).begin() as connection:
        settings = Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "authz.store:migrations")
        command.upgrade(settings, "1")
        files = '[{"name": "project", "directory": "/p", "texts": [["config.toml", ""]], "trusted": true}]'
        connection.exec_driver_sql("INSERT INTO policies (version, files) VALUES ('old', ?)", (files,))
    database = Database(url)
    assert stored_layers(database, "old")[0]["texts"] == (("config.toml", ""),)
    database.close()
