"""A real PostgreSQL in a temporary directory, on a Unix socket alone."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import URL


def installed():
    """The directory of its programs. Without one, the test is skipped."""
    initdb = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")
    if not initdb:
        assert not os.environ.get("CI"), "CI must have PostgreSQL"
        pytest.skip("PostgreSQL is not installed")
    return Path(initdb).parent


class PostgreSQL:
    def __init__(self, programs, directory, options):
        self.programs, self.directory, self._options = programs, directory, options
        self._as = []
        if os.geteuid() == 0 and (outside := int(Path("/proc/self/uid_map").read_text().split()[1])):
            # An ordinary user who is root only in a user namespace runs it under their own id.
            self._as = ["unshare", f"--map-user={outside}"]
        elif os.geteuid() == 0:
            # Not Popen's `user`: that takes a full fork, which gRPC's threads do not always survive.
            self._as = ["setpriv", "--reuid=nobody"]
            shutil.chown(directory, "nobody")

    @classmethod
    @contextmanager
    def started(cls, options=""):
        with tempfile.TemporaryDirectory(dir="/tmp") as directory:
            server = cls(installed(), directory, options)
            server.run("initdb", "--no-sync", "--username=test", "--auth=trust", "--encoding=UTF8")
            server.start()
            try:
                yield server
            finally:
                if os.path.exists(f"{directory}/data/postmaster.pid"):
                    server.crash()

    def run(self, program, *arguments):
        command = [*self._as, self.programs / program, "-D", f"{self.directory}/data", *arguments]
        subprocess.run(command, cwd=self.directory, check=True, stdout=subprocess.DEVNULL)

    def start(self, options=""):
        self.run("pg_ctl", "start", "-l", "server.log", "-o", f"-h '' -k {self.directory} {self._options} {options}")

    def crash(self):
        """Every process quits at once, with no checkpoint, so the next start has to recover."""
        self.run("pg_ctl", "stop", "-m", "immediate")

    def connect(self, name):
        return psycopg.connect(host=self.directory, user="test", dbname=name, autocommit=True)

    def database(self):
        name = f"test_{secrets.token_hex(4)}"
        with self.connect("postgres") as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return URL.create("postgresql+psycopg", "test", database=name, query={"host": self.directory})
