"""The same store on both databases."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import URL

from authz.clock import now_us
from authz.policy.config import Retention
from authz.service.export import export
from authz.service.gate import Gate
from authz.store.database import Database
from authz.store.retention import prune
from authz.store.tables import metadata
from authz.store.verify import verify
from authz.v1 import authz_pb2 as pb
from authz.v1.admin_pb2 import ExportLogRequest


@pytest.fixture
def postgresql():
    programs = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")
    if not programs:
        assert not os.environ.get("CI"), "CI must have PostgreSQL"
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        if user:
            shutil.chown(directory, user)

        def run(program, *arguments):
            command = [Path(programs).with_name(program), "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--username=test", "--auth=trust", "--encoding=UTF8")
        run("pg_ctl", "start", "-o", f"-h '' -k {directory}")
        yield URL.create("postgresql+psycopg", "test", database="postgres", query={"host": directory})
        run("pg_ctl", "stop", "-m", "immediate")


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_the_migrations_build_the_tables_and_the_service_runs_on_them(gate, request, kind):
    if kind == "postgresql":
        gate.service.log.database.close()
        gate.service = Gate(gate.places, Database(request.getfixturevalue("postgresql")))
    with gate.service.log.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    denied = gate.check(exec="cat .env é", session={"id": "a\0b"})
    waiting = gate.check(write="AGENTS.md", session={"prompts": False})
    gate.service.answer(waiting.approval, 0, approve=True)
    assert gate.check(write="AGENTS.md").verdict == pb.VERDICT_ALLOW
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
    gate.service.log.database.close()
