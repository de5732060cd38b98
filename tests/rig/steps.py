"""What the scripted model asks a host to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from uuid import uuid4


@dataclass(frozen=True)
class Tool:
    """A tool call in one host's words. A string in place of arguments is for a free-form tool."""

    name: str
    arguments: dict | str
    namespace: str | None = None


@dataclass(frozen=True, eq=False)
class Call:
    """A tool call that any host can spell, with the steps of the subagent that it starts, if it does."""

    spell: Callable[..., Tool]
    prompt: str | None = None
    steps: Sequence["Step"] = ()


Step = Call | Sequence[Call] | Callable[[], object]


def call(name, arguments, *, namespace=None):
    """A tool by the name that the host offers it to the model under."""
    return Call(lambda _: Tool(name, arguments, namespace))


def shell(command):
    return Call(lambda host: host.shell(command))


def read(path):
    return Call(lambda host: host.read(host.workspace / path))


def write(path, content):
    return Call(lambda host: host.write(host.workspace / path, content))


def search(pattern, path="."):
    """Search the contents of files."""
    return Call(lambda host: host.search(pattern, host.workspace / path))


def subagent(*steps, **arguments):
    """Start a subagent that takes `steps`. `arguments` are added to the host's own for the call."""
    prompt = f"Do errand {uuid4().hex}."

    def spell(host):
        tool = host.subagent(prompt)
        return Tool(tool.name, {**tool.arguments, **arguments}, tool.namespace)

    return Call(spell, prompt, steps)


def calls_of(step):
    if isinstance(step, Call):
        return [step]
    return [] if callable(step) else list(step)


def every_call(steps):
    """The calls in the order written, a subagent's right after the call that starts it."""
    for step in steps:
        for each in calls_of(step):
            yield each
            yield from every_call(each.steps)
