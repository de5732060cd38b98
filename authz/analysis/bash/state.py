"""What the shell may be like at one point of a command. Where the path taken is unknown, there are several."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from authz.access import UNKNOWN
from authz.analysis.bash.syntax import Node
from authz.analysis.values import agreed, derived

MAX_STATES = 8

Value = tuple[str, ...]
"""A variable's elements: one for a scalar, none when it is known to be unset."""

UNKNOWN_VALUE: Value = (UNKNOWN,)

LOCALS = "<locals>"
"""Inside a function, the variable that lists its local ones."""


class State(NamedTuple):
    cwd: str
    variables: Mapping[str, Value]
    """A name that is missing may be anything. The positional parameters are under `@`."""

    exported: frozenset[str] = frozenset()
    functions: Mapping[str, Node] = {}
    options: frozenset[str] = frozenset()

    output: str | None = None
    """What has been printed, while a pipe or a substitution is collecting it."""

    succeeded: bool | None = None
    """The outcome of the last command, when it is known."""

    def get(self, name: str) -> str:
        value = self.variables.get(name, UNKNOWN_VALUE)
        return value[0] if value else ""

    @property
    def temp_directory(self) -> str:
        return "".join(self.variables.get("TMPDIR", ())[:1]) or "/tmp"  # noqa: S108 - where programs go by default

    def assign(self, name: str, *elements: str) -> "State":
        return self._replace(variables={**self.variables, name: elements})

    def export(self, name: str, value: str) -> "State":
        return self.assign(name, value)._replace(exported=self.exported | {name})

    def moved(self, cwd: str) -> "State":
        return self._replace(cwd=cwd, variables={**self.variables, "PWD": (cwd,), "OLDPWD": (self.cwd,)})

    def printed(self, text: str) -> "State":
        return self if self.output is None else self._replace(output=self.output + text)

    def child(self) -> "State":
        """How a program that this shell starts finds things."""
        variables = {name: value for name, value in self.variables.items() if name in self.exported}
        return State(self.cwd, variables | {"PWD": (self.cwd,)}, self.exported, self.functions, output="")


def distinct(states: list[State]) -> list[State]:
    """Drop repeats. Too many states become one that knows only what all agree on."""
    if len(states) < 2:
        return states
    kept: list[State] = []
    for state in states:
        for position, other in enumerate(kept):
            if state[:-1] == other[:-1]:
                if state.succeeded != other.succeeded:
                    kept[position] = other._replace(succeeded=None)
                break
        else:
            kept.append(state)
            if len(kept) > MAX_STATES:
                return [merged(states)]
    return kept


def merged(states: list[State]) -> State:
    names = {name for state in states for name in state.variables}
    return State(
        cwd=agreed(state.cwd for state in states),
        variables={name: _agreed(state.variables.get(name, UNKNOWN_VALUE) for state in states) for name in names},
        exported=frozenset().union(*(state.exported for state in states)),
        functions={name: body for state in states for name, body in state.functions.items()},
        options=frozenset().union(*(state.options for state in states)) - {"errexit", "noglob"},
        output=None if states[0].output is None else agreed(state.output or "" for state in states),
    )


def _agreed(values: Iterable[Value]) -> Value:
    choices = set(values)
    return choices.pop() if len(choices) == 1 else (derived(element for value in choices for element in value),)
