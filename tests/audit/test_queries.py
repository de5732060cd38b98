"""Filtering, counting, following and printing the log."""

import csv
import io
import json
import random
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from authz.errors import InputError
from authz.store import index, log, matching, search
from authz.store.tables import records
from authz.text import microseconds, unmistakable
from authz.v1 import authz_pb2 as pb
from authz.v1.admin_pb2 import RecordFilter
from cedargate.moments import parse_moment

MONDAY = datetime(2027, 1, 4, 12, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2h", "2027-01-04T10:30Z"),
        ("1 day 30 minutes ago", "2027-01-03T12:00Z"),
        ("Yesterday UTC", "2027-01-03T00:00Z"),
        ("friday 9:15 UTC", "2027-01-01T09:15Z"),
        ("today Asia/Tokyo", "2027-01-03T15:00Z"),
        ("2026-07-01 12:00 Europe/Berlin", "2026-07-01T10:00Z"),
        ("2026-07-01T12:00+05:30", "2026-07-01T06:30Z"),
    ],
)
def test_times_are_read_as_people_type_them(text, expected):
    assert parse_moment(text, MONDAY) == microseconds(datetime.fromisoformat(expected))


@pytest.mark.parametrize("text", ["", "soon", "01/02/2027", "2 months", "25:00", "today Mars/Base", "999999w"])
def test_a_time_that_is_unclear_is_refused(text):
    with pytest.raises(InputError):
        parse_moment(text, MONDAY)


def test_each_filter_selects_and_counts(gate, cli):
    gate.sh("git remote add origin https://git.example.org/app.git")
    ran = gate.call(exec="cat src/app.py ~/.bashrc", call={"id": "c1"})
    gate.service.check([ran])
    gate.check(read=".env", session={"host": "other", "subagent_kind": "reviewer"})
    assert len(cli.json("log", "--outcome", "none")) == 2
    gate.service.report(ran.token, "c1", pb.OUTCOME_RAN)
    expected = {
        "--outcome ran": 1,
        "--outcome failed": 0,
        "--outcome none --verdict deny": 1,
        f"--user {gate.service.user}": 2,
        "--agent other/reviewer": 1,
        "--agent other": 0,
        "--repository https://git.example.org/app.git": 2,
        "--path src/**": 1,
        "--path *.{py,md}": 1,
        "--path /app.py": 0,
        "--path ~/.bashrc": 1,
        "--path (?i).ENV": 1,
        "--path .ENV": 0,
        "--since yesterday --action exec": 1,
    }
    assert {options: len(cli.json("log", *options.split())) for options in expected} == expected
    assert cli.json("log", "--by", "outcome") == [{"outcome": "none", "count": 1}, {"outcome": "ran", "count": 1}]
    assert cli.json("log", "--by", "action", "--limit", "1") == [{"action": "read", "count": 2}]
    assert sum(day["count"] for day in cli.json("log", "--by", "day")) == 2
    assert "Times are local" in cli("log", "--since", "today", "--json").stderr
    assert "invalid" in cli("log", "--path", "!a", expect=1).said


def test_the_index_agrees_with_a_scan_across_blocks_and_a_clock_that_jumps(gate, monkeypatch):
    for module in (index, matching):
        monkeypatch.setattr(module, "BLOCK", 16)
    chance, database = random.Random(1), gate.service.log.database
    start = microseconds(MONDAY)
    monkeypatch.setattr(log, "now_us", lambda: start + chance.randrange(10**10))
    for n in range(200):
        gate.check(read=chance.choice([".env", "a.py", "b.md"]), session={"host": chance.choice("xyz")})
        if n % 37 == 0:
            index.catch_up(database)
    every = gate.records()
    assert len(every) == 200
    for _ in range(40):
        since, until = sorted(start + chance.randrange(10**10) for _ in range(2))
        wanted = RecordFilter(since_us=since, until_us=until, host=chance.choice("xyz"), path="*.{py,md}")
        scanned = [
            record
            for record in every
            if since <= microseconds(datetime.fromisoformat(record["time"])) < until
            and (record["host"], record["verdict"]) == (wanted.host, "allow")
        ]
        paged, position = [], None
        while position != 0:
            found, position, _ = search.page(database, wanted, 7, position or 0)
            paged += found
        assert paged == scanned
        assert search.count(database, wanted, "path") == (
            Counter(r["accesses"][0]["target"] for r in scanned),
            len(scanned),
        )


def test_text_inside_a_name_is_found_in_every_block_that_has_it_before_and_after_pruning(gate, monkeypatch):
    for module in (index, matching):
        monkeypatch.setattr(module, "BLOCK", 64)
    chance, database = random.Random(2), gate.service.log.database
    rare = ["my_secret.txt", "TopSecrets/a.md", "größe/secret", "é-secreté"]
    names = [chance.choice(rare) if chance.random() < 0.02 else f"src/a{n % 3}.py" for n in range(1500)]
    for start in range(0, len(names), 50):
        gate.service.check([gate.call(read=name) for name in names[start : start + 50]])
        index.catch_up(database)

    def counts():
        return [search.count(database, RecordFilter(path=glob), "path")[0] for glob in ("*secret*", "(?i)*SECRET*")]

    def expected(kept):
        return [Counter(name for name in kept if "secret" in spelled(name)) for spelled in (str, str.lower)]

    assert counts() == expected(names)
    with database.write() as connection:
        positions = connection.scalars(select(records.c.n).where(records.c.kind == "decision").order_by("n")).all()
        index.forget(connection, positions[::2])
    assert counts() == expected(names[1::2]) != expected([])


def test_no_cell_of_the_csv_is_a_formula(gate, cli):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", 'a",=1', "a\n=1"]
    for name in names:
        gate.check(read="a", session={"id": name}, call={"tool": name})
    for options in ([], ["--by", "session"]):
        rows = list(csv.reader(io.StringIO(cli("log", "--csv", *options).stdout)))
        assert len(rows) > len(names) - 2
        assert not any(cell.lstrip().startswith(tuple("=+-@")) or "\n" in cell for row in rows for cell in row)
        assert "'=1+1" in [cell for row in rows for cell in row]


def test_show_joins_the_rule_as_it_was_and_the_approval(gate, cli):
    gate.policy('@id("docs") forbid (principal, action, resource in Glob::"docs/**") unless { context.approved };')
    asked = gate.check(write="docs/a.md", session={"prompts": False})
    gate.service.answer(asked.approval, 0, approve=True)
    gate.policy("")
    output = cli("log", "show", asked.id).stdout
    assert f"{asked.approval}, approved ({gate.service.user})" in output
    assert '| @id("docs") forbid' in output


def test_an_approval_prompt_spells_out_look_alike_and_hidden_characters(gate, cli):
    gate.check(exec="git push \u043erigin ma\u200din\U000e0041 \uff0d\uff0dforce\u00a0x", session={"prompts": False})
    output = cli("approvals").stdout
    assert r"| git push \u043erigin ma\u200din\U000e0041 \uff0d\uff0dforce\xa0x" in output
    assert output.isascii()
    assert unmistakable("café 日本語") == "café 日本語"


def test_follow_prints_what_matches_as_it_comes(guarded):
    guarded.hook("Read", {"file_path": ".env"})
    command = [sys.executable, "-m", "cedargate", "log", "--follow", "--verdict", "deny", "--json"]
    with subprocess.Popen(command, env=guarded.env, stdout=subprocess.PIPE) as following:
        try:
            seen = [following.stdout.readline()]
            for path in ("README.md", "a.key", "b.key"):
                guarded.hook("Read", {"file_path": path})
            seen += [following.stdout.readline() for _ in range(2)]
        finally:
            following.terminate()
    assert [json.loads(line)["accesses"][0]["target"] for line in seen] == [".env", "a.key", "b.key"]


def test_a_denial_that_no_rule_made_is_counted_and_found(gate, cli):
    gate.check(read=".env")
    gate.policy("forbid (")
    failed = gate.check(read="README.md")
    assert cli.json("log", "--by", "rule") == [{"rule": "dotenv-files", "count": 1}, {"rule": "no-rule", "count": 1}]
    assert [record["id"] for record in cli.json("log", "--rule", "no-rule")] == [failed.id]


def test_the_start_of_a_sessions_id_stands_for_it_unless_another_fits(gate, cli):
    for name in ("0193a7c2-aa", "0193a7c2-aab", "0193a7c2-bb", "job-12"):
        gate.check(read="README.md", session={"id": name})
    expected = {"0193a7c2-b": ["0193a7c2-bb"], "0193a7c2-aa": ["0193a7c2-aa"], "job-1": [], "ffffffff": []}
    assert {given: [r["session"] for r in cli.json("log", "--session", given)] for given in expected} == expected
    assert "3 sessions start with" in cli("freeze", "0193a7c2", "--yes", expect=1).said
    assert cli.json("freeze", "0193a7c2-b", "--yes") == [{"frozen": ["0193a7c2-bb"]}]
