"""A guard for the tool functions of an agent framework."""

import asyncio
import functools
import inspect
import os
import shlex
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from authz.client import ActionName, Client, Decision, Request
from authz.errors import CedargateError
from authz.verdict import Verdict

F = TypeVar("F", bound=Callable[..., Any])

_ACTIONS = ("read", "write", "delete", "exec", "argv", "network", "dispatch")


class RefusedError(CedargateError):
    """The tool did not run. The message is written for the model."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.message)
        self.decision = decision


def guard(client: Client, **parameters: str | Iterable[str]) -> Callable[[F], F]:
    """Check each call of a function before it runs: `@guard(client, read="source", write="target")`.

    Each keyword is an action, and names the parameters that hold its targets. The function itself is checked as
    `use` of `Tool::"NAME"`. Relative paths start at the process's working directory, as they do for the function.
    """
    named = [
        (action, name)
        for action, names in parameters.items()
        for name in ([names] if isinstance(names, str) else names)
    ]

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        for action, name in named:
            if action not in _ACTIONS or name not in signature.parameters:
                raise TypeError(
                    f"`{action}={name!r}` must name one of {_ACTIONS} and a parameter of {function.__name__}"
                )

        def checked(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> inspect.BoundArguments:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            _check(client, function.__name__, named, bound.arguments)
            return bound

        @functools.wraps(function)
        def plain(*arguments: object, **keywords: object) -> object:
            bound = checked(arguments, keywords)
            return function(*bound.args, **bound.kwargs)

        @functools.wraps(function)
        async def awaited(*arguments: object, **keywords: object) -> object:
            bound = await asyncio.to_thread(checked, arguments, keywords)
            return await function(*bound.args, **bound.kwargs)

        return cast("F", awaited if inspect.iscoroutinefunction(function) else plain)

    return decorate


def _check(client: Client, tool: str, named: list[tuple[str, str]], values: dict[str, Any]) -> None:
    requests: list[Request] = [("use", tool)]
    for action, name in named:
        value = values[name]
        if action == "argv" and isinstance(value, list | tuple):
            value = shlex.join(map(str, value))
        targets = value if isinstance(value, list | tuple | set) else [] if value is None else [value]
        requests += [(cast("ActionName", action.replace("argv", "exec")), target) for target in targets]
    detail = "\n".join(f"{name}: {value!r}" for name, value in values.items())
    decision = client.check_call(requests, tool=tool, cwd=os.getcwd(), detail=detail)
    commands = [name for action, name in named if action in {"exec", "argv"}]
    if decision.verdict is Verdict.MODIFY and len(commands) == 1 and isinstance(values[commands[0]], str):
        values[commands[0]] = decision.command
    elif not decision:
        raise RefusedError(decision)
