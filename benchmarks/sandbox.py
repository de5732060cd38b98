"""What confining a command adds, with a warm daemon. A command goes the way that Claude Code sends it."""

import time
from contextlib import ExitStack

from benchmarks._measure import BARE, SETTLE_S, bare_start, interleaved, ms, scaled, spawned, table, timed
from tests.sandbox.agent import working
from tests.scratch import put

SIZES, MASKS = (100, scaled(50_000)), (30, 500)
FILES_A_DIRECTORY = 10


def fill(agent, files, masks):
    """Masks are spread over the tree, for each directory above one needs a mount too."""
    directories = [agent.workspace / f"pkg{n // 100}/mod{n}" for n in range(files // FILES_A_DIRECTORY)]
    for directory in directories:
        for n in range(FILES_A_DIRECTORY):
            put(directory / f"file{n}.py", "")
    for n in range(masks):
        put(directories[n * len(directories) // masks] / f"secret{n}.key", "secret\n")


def command(agent, text, *, confined=True):
    argv, options = agent.launch(text)

    def run(_n):
        time.sleep(SETTLE_S)
        return spawned(argv if confined else ["bash", "-c", argv[1]], **agent.options(**options))

    return run


def main(stack):
    variants, first = {BARE: bare_start}, {}
    for files in SIZES:
        for masks in MASKS:
            agent = stack.enter_context(working())
            fill(agent, files, masks)
            first[files], done = timed(agent.script, "cat pkg0/mod0/secret0.key")
            assert "Permission denied" in done.stderr
            variants[files, masks] = command(agent, "true")
    plain = stack.enter_context(working())
    variants["true"] = command(plain, "true", confined=False)
    for text in ("git log", "git status"):
        variants[text], variants[text, "confined"] = command(plain, text, confined=False), command(plain, text)
    medians = interleaved(variants, scaled(30))

    def added(confined, unconfined="true"):
        return f"{(medians[confined] - medians[unconfined]) / medians[BARE]:.2f}"

    table(
        ["Added, in bare starts", *(f"{files:,} files" for files in SIZES)],
        [
            *([f"{masks} masks", *(added((files, masks)) for files in SIZES)] for masks in MASKS),
            ["The first command, with the index and the ledger's first copy", *map(ms, first.values())],
            *(
                [f"`{text}`, where a masked key is tracked", added((text, "confined"), text), ""]
                for text in ("git log", "git status")
            ),
        ],
    )


if __name__ == "__main__":
    with ExitStack() as resources:
        main(resources)
