"""Two tools for an agent framework. Run this in a project that has a policy."""

import asyncio
from pathlib import Path

from cedargate import Client, RefusedError, guard

client = Client(host="my-agent")


@guard(client, read="path")
def read_file(path: str) -> str:
    return Path(path).read_text(encoding="utf-8")


@guard(client, exec="command")
async def run(command: str) -> str:
    process = await asyncio.create_subprocess_shell(command, stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0].decode()


for attempt in (lambda: read_file("README.md"), lambda: read_file(".env"), lambda: asyncio.run(run("cat .env"))):
    try:
        print(attempt())
    except RefusedError as refusal:
        print(refusal)  # give this to the model as the tool's result
