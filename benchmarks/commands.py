"""The command line from spawn to exit, and the console's answers, with a short log and with a long one."""

import http.client
import itertools
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

from benchmarks import _workload
from benchmarks._measure import BARE, bar, bare_start, interleaved, ms, scaled, scratch, spawned, table, timed
from cedargate import Client

PROGRAM = Path(sys.executable).with_name("cedargate")
COMMANDS = {
    "--help": 12,
    "check read src/app.py": 25,
    "log --limit 50": 25,
    "log --by rule": None,
    "ledger list": None,
    "policy validate": None,
}
"""Each with its bar, in bare starts."""

QUESTIONS = {
    "the counts and the timeline": ("summary", {}),
    "a page of decisions": ("records", {}),
    "a page by verdict and glob": ("records", {"verdict": "deny", "path": "**/*.pem"}),
    "the explanation of a command": ("explain", {"action": "exec", "target": "cd src && cat ../.env"}),
}


def filled(stack, count):
    machine = stack.enter_context(scratch())
    machine.cli("init", "--host", "claude")
    with patch.dict(os.environ, machine.env, clear=True), Client(machine.workspace, profile="") as client:
        reads = (("read", path) for _, path in _workload.requests())
        assert all(decision.id for decision in client.check_batch(itertools.islice(reads, count)))
    assert sum(row["count"] for row in machine.json("log", "--by", "verdict")) == count
    return machine


def console(stack, machine):
    """A function that asks as the page does."""
    argv = [PROGRAM, "console", "--json"]
    process = stack.enter_context(
        subprocess.Popen(argv, cwd=machine.workspace, env=machine.env, stdout=subprocess.PIPE)
    )
    stack.callback(process.terminate)
    link = urlsplit(json.loads(process.stdout.readline())["url"])

    def post(token, question, fields):
        connection = http.client.HTTPConnection(link.netloc)
        headers = {"Authorization": f"Bearer {token}", "Origin": f"http://{link.netloc}"}
        connection.request("POST", f"/api/{question}", json.dumps(fields).encode(), headers)
        with connection.getresponse() as answer:
            assert answer.status == 200, answer.read()
            return json.load(answer)

    token = post(link.fragment.removeprefix("login="), "login", {})["token"]
    return lambda *asked: timed(post, token, *asked)[0]


def run(machine, command, _n):
    return spawned([PROGRAM, *command.split()], cwd=machine.workspace, env=machine.env)


def main(stack):
    sizes = 100, scaled(50_000)
    variants = {BARE: bare_start}
    for size in sizes:
        machine = filled(stack, size)
        ask = console(stack, machine)
        for command in COMMANDS:
            variants[command, size] = partial(run, machine, command)
        for name, asked in QUESTIONS.items():
            variants[name, size] = lambda _, ask=ask, asked=asked: ask(*asked)
    medians = interleaved(variants, scaled(11))
    starts = {name: taken / medians[BARE] for name, taken in medians.items()}
    headings = [f"{size:,} decisions" for size in sizes]
    table(
        ["Command, in bare starts", *headings],
        [
            [f"`{name}`", *(f"{starts[name, size]:.1f} ({ms(medians[name, size])})" for size in sizes)]
            for name in COMMANDS
        ],
    )
    table(
        ["Console", *headings],
        [[name.capitalize(), *(ms(medians[name, size]) for size in sizes)] for name in QUESTIONS],
    )
    for command, most in COMMANDS.items():
        if most:
            bar(f"`{command.split()[0]}`, in bare starts", max(starts[command, size] for size in sizes), most=most)


if __name__ == "__main__":
    with ExitStack() as resources:
        main(resources)
