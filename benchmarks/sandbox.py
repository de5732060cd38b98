"""What confining a command adds, with a warm daemon. A command goes the way that Claude Code sends it."""

import itertools
import time
from contextlib import ExitStack

from benchmarks._measure import BARE, SETTLE_S, bare_start, interleaved, ms, scaled, spawned, table, timed
from tests.sandbox.agent import working
from tests.scratch import put

SIZES, MASKS = (100, scaled(50_000)), (30, 500)
FILES_A_DIRECTORY = 10


def directories(agent, files):
    return [agent.workspace / f"pkg{n // 100}/mod{n}" for n in range(files // FILES_A_DIRECTORY)]


def mask(agent, files, masks):
    """They are spread over the tree, for each directory above one needs a mount too. Returns a command's seconds."""
    places = directories(agent, files)
    for old in agent.workspace.glob("pkg*/*/*.key"):
        old.unlink()
    for n in range(masks):
        put(places[n * len(places) // masks] / f"secret{n}.key", "secret\n")
    taken, done = timed(agent.script, "cat pkg0/mod0/secret0.key")
    assert "Permission denied" in done.stderr
    return taken


def command(agent, text, *, confined):
    argv, options = agent.launch(text)

    def run(_n):
        time.sleep(SETTLE_S)
        return spawned(argv if confined else ["bash", "-c", argv[1]], **agent.options(**options))

    return run


def added(commands):
    """What confining adds to each pair of an agent and a command, in bare starts."""
    variants = {(n, on): command(*pair, confined=on) for n, pair in enumerate(commands) for on in (True, False)}
    medians = interleaved(variants | {BARE: bare_start}, scaled(30))
    return [f"{(medians[n, True] - medians[n, False]) / medians[BARE]:.2f}" for n in range(len(commands))]


def main(stack):
    agents, first = {files: stack.enter_context(working()) for files in SIZES}, []
    rows = [
        [f"`{text}`, where a masked key is tracked", *added([(agents[SIZES[0]], text)]), ""]
        for text in ("git log", "git status")
    ]
    for files, agent in agents.items():
        for directory, n in itertools.product(directories(agent, files), range(FILES_A_DIRECTORY)):
            put(directory / f"file{n}.py", "")
    for masks in MASKS:
        first.append([mask(agent, files, masks) for files, agent in agents.items()])
        rows.append([f"Any command, with {masks} masks", *added([(agent, "true") for agent in agents.values()])])
    rows.append(["The first command, with the index and the ledger's first copy", *map(ms, first[0])])
    table(["Added, in bare starts", *(f"{files:,} files" for files in SIZES)], rows)


if __name__ == "__main__":
    with ExitStack() as resources:
        main(resources)
