"""Walks a syntax tree as bash would, over every state that the shell may be in, and runs nothing.

Every command in the text is analysed, even one that could not be reached. What is known about outcomes only
decides which states reach it.
"""

from collections.abc import Callable, Sequence

from authz.access import UNKNOWN
from authz.analysis.bash import syntax
from authz.analysis.bash.expansion import Expander
from authz.analysis.bash.redirects import Streams, redirect
from authz.analysis.bash.state import LOCALS, UNKNOWN_VALUE, State, distinct, merged
from authz.analysis.bash.syntax import Node
from authz.analysis.call import Call
from authz.analysis.dispatch import dispatch
from authz.analysis.findings import Findings
from authz.analysis.outline import parse
from authz.analysis.values import agreed, derived

MAX_WIDENINGS = 3


class Interpreter:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self._budget = findings.budget
        self._jumps: list[State] = []
        self._pipes = 0

    def run_text(self, text: str, state: State, stdin: str | None) -> list[State]:
        self._budget.characters.spend(len(text))
        return self._run(parse(text, self._budget, self.findings.hidden), [state], stdin)

    def run_program(self, words: Sequence[str], state: State, stdin: str | None, part: str) -> list[State]:
        self._budget.steps.spend()
        call = Call(self, words, state, stdin, part)
        dispatch(call)
        if call.outcomes is not None:
            return call.outcomes
        if state.output is not None:
            state = state.printed(derived([stdin, *words]) if call.output is None else call.output)
            self._budget.characters.spend(len(state.output or ""))
        return [state if state.succeeded is None else state._replace(succeeded=None)]

    def jump(self, state: State) -> None:
        """Note a `break`, `continue` or `return`: the enclosing loop or function may go on from this state."""
        self._jumps = distinct([*self._jumps, state])

    def _run(self, node: Node, states: list[State], stdin: str | None) -> list[State]:
        if isinstance(node, syntax.Simple):
            return distinct([after for state in states for after in self._simple(node, state, stdin)])
        self._budget.steps.spend()
        return distinct([after for state in states for after in self._compound(node, state, stdin)])

    def _compound(self, node: Node, state: State, stdin: str | None) -> list[State]:  # noqa: C901, PLR0911, PLR0912 - a case a kind of node
        match node:
            case syntax.Sequence():
                return self._sequence(node, state, stdin)
            case syntax.Logical():
                return self._logical(node, state, stdin)
            case syntax.Pipeline():
                for stage in node.stages[:-1]:
                    stdin = self._capture(stage, state, stdin)
                return self._subshell(node.stages[-1], state, stdin)
            case syntax.Subshell():
                return self._subshell(node.body, state, stdin)
            case syntax.Negation():
                after = self._run(node.body, [state], stdin)
                return [one._replace(succeeded=None if one.succeeded is None else not one.succeeded) for one in after]
            case syntax.If():
                return self._if(node, state, stdin)
            case syntax.Case():
                return self._case(node, state, stdin)
            case syntax.For():
                expander = self._expander(state, stdin)
                return self._for(node, expander.fields(node.words), expander.state, stdin)
            case syntax.While():
                return self._while(node, state, stdin)
            case syntax.Test():
                expander = self._expander(state, stdin)
                expander.string(node.parts)
                return [expander.state._replace(succeeded=None)]
            case syntax.Function():
                return [state._replace(functions={**state.functions, node.name: node.body})]
            case syntax.Redirected():
                streams = redirect(
                    node.redirects, self._expander(state, stdin), Call(self, (), state, stdin, node.text)
                )
                return self._divert(streams, state, lambda inner: self._run(node.body, [inner], streams.stdin))
            case syntax.Simple():
                return self._simple(node, state, stdin)

    # ---- Control flow

    def _sequence(self, node: syntax.Sequence, state: State, stdin: str | None) -> list[State]:
        live = after = [state]
        for item in node.items:
            after = self._run(item, live, stdin)
            if isinstance(item, syntax.Simple):
                after = [one for one in after if one.succeeded is not False or "errexit" not in one.options]
            live = after or live
        return after

    def _branch(self, node: Node, states: list[State], stdin: str | None, *, outcome: bool) -> list[State]:
        """Run a node in the states whose last command may have had this outcome."""
        reaching = _with_outcome(states, outcome=outcome)
        after = self._run(node, reaching or states, stdin)
        return after if reaching else []

    def _logical(self, node: syntax.Logical, state: State, stdin: str | None) -> list[State]:
        states = self._run(node.first, [state], stdin)
        with self.findings.disk.branch():
            for outcome, command in node.rest:
                ran = self._branch(command, states or [state], stdin, outcome=outcome)
                states = distinct(ran + _with_outcome(states, outcome=not outcome))
        return states

    def _if(self, node: syntax.If, state: State, stdin: str | None) -> list[State]:
        done: list[State] = []
        undecided = [state]
        for condition, body in node.branches:
            tested = self._run(condition, undecided or [state], stdin)
            with self.findings.disk.branch():
                done += self._branch(body, tested or [state], stdin, outcome=True)
            undecided = _with_outcome(tested, outcome=False)
        with self.findings.disk.branch():
            otherwise = self._run(node.otherwise, undecided or [state], stdin)
        return [one._replace(succeeded=None) for one in done + (otherwise if undecided else [])]

    def _case(self, node: syntax.Case, state: State, stdin: str | None) -> list[State]:
        start = self._run(node.subject, [state], stdin)
        done = [] if node.exhaustive and not node.falls_through else start
        for body in node.bodies:
            with self.findings.disk.branch():
                done = distinct(done + self._run(body, done if node.falls_through else start, stdin))
        return done

    def _with_jumps(self, node: Node, states: list[State], stdin: str | None) -> tuple[list[State], list[State]]:
        """The states at the end of a loop's or a function's body, and those that jumped out of it."""
        outer, self._jumps = self._jumps, []
        after = self._run(node, states, stdin)
        jumps = [one._replace(output=states[0].output and UNKNOWN) for one in self._jumps]
        self._jumps = distinct(outer + self._jumps)
        return distinct(after + jumps) or states, jumps

    def _for(self, node: syntax.For, items: list[str], state: State, stdin: str | None) -> list[State]:
        if any(UNKNOWN in item for item in items):
            # An unknown item may be any number of them.
            return self._repeat(state, lambda start: self._iterate(node, items, start, stdin))
        return self._iterate(node, items or [UNKNOWN], state, stdin) + ([] if items else [state])

    def _iterate(self, node: syntax.For, items: list[str], state: State, stdin: str | None) -> list[State]:
        states = [state]
        left: list[State] = []
        for item in items:
            states, jumps = self._with_jumps(
                node.body, distinct([one.assign(node.name, item) for one in states]), stdin
            )
            left = distinct(left + jumps)
        return states + left

    def _while(self, node: syntax.While, state: State, stdin: str | None) -> list[State]:
        condition = node.condition
        reads = isinstance(condition, syntax.Simple) and any(word.literal == "read" for word in condition.words[:1])
        lines: Sequence[str | None] = stdin.splitlines() if reads and stdin else [stdin]

        def once(start: State) -> list[State]:
            states = [start]
            for line in lines:
                states = self._run(condition, states, line) or states
                states, _ = self._with_jumps(node.body, states, UNKNOWN if reads else stdin)
            return states

        return self._repeat(state, once)

    def _repeat(self, state: State, once: Callable[[State], list[State]]) -> list[State]:
        """Run a loop of unknown length: again with whatever it changes made unknown, until nothing more changes."""
        first = after = once(state)
        start = merged([state])
        for _ in range(MAX_WIDENINGS):
            wider = merged([start, *after])
            if wider.cwd == start.cwd and all(wider.variables[name] == old for name, old in start.variables.items()):
                break
            start, after = wider, once(wider)
        output = None if state.output is None else state.output + derived(one.output for one in after)
        return [one._replace(output=output, succeeded=None) for one in (state, *first, *after)]

    # ---- Subshells

    def _subshell(self, node: Node, state: State, stdin: str | None) -> list[State]:
        if state.output is not None:
            return [state.printed(self._capture(node, state, stdin))._replace(succeeded=None)]
        self._run(node, [state], stdin)
        return [state._replace(succeeded=None)]

    def _capture(self, node: Node, state: State, stdin: str | None) -> str:
        return agreed(one.output or "" for one in self._run(node, [state._replace(output="")], stdin))

    def _expander(self, state: State, stdin: str | None) -> Expander:
        def substitute(part: syntax.Substitution | syntax.Process, current: State) -> str:
            if isinstance(part, syntax.Substitution):
                return self._capture(part.body, current, stdin)
            self._pipes += 1
            pipe = f"/dev/fd/{62 + self._pipes}"
            self.findings.disk.store(pipe, self._capture(part.body, current, stdin if part.feeds else derived([stdin])))
            return pipe

        return Expander(state, self.findings.disk, self._budget, substitute)

    # ---- Simple commands

    def _simple(self, node: syntax.Simple, state: State, stdin: str | None) -> list[State]:
        expander = self._expander(state, stdin)
        after = self._expand_and_run(node, expander, stdin)
        if expander.maybe_unset:
            # `${name:-default}` may be either, so the command is analysed both ways.
            unset = state._replace(variables={**state.variables, **dict.fromkeys(expander.maybe_unset, ())})
            after = after + self._expand_and_run(node, self._expander(unset, stdin), stdin)
        return after

    def _expand_and_run(self, node: syntax.Simple, expander: Expander, stdin: str | None) -> list[State]:
        self._budget.characters.spend(len(expander.state.variables) * (1 + len(node.assignments)))
        words = expander.fields(node.words)
        streams = Streams(stdin)
        if node.redirects:
            streams = redirect(node.redirects, expander, Call(self, (), expander.state, stdin, node.text))
        before = expander.state
        for assignment in node.assignments:
            _assign(assignment, expander)
        state, names = expander.state, [assignment.name for assignment in node.assignments]
        if not words:
            self._budget.steps.spend()
            reads = any(item.operator == "<" for item in node.redirects)  # `$(<file)`
            return [(state.printed(streams.stdin or "") if reads else state)._replace(succeeded=None)]
        if words[0] in syntax.DECLARERS:
            words, names = words + names, []
        elif names:
            state = state._replace(exported=state.exported.union(names))
        after = self._divert(streams, state, lambda inner: self._invoke(words, inner, streams.stdin, node.text))
        return [_restored(one, before, names)._replace(exported=before.exported) for one in after] if names else after

    def _invoke(self, words: list[str], state: State, stdin: str | None, part: str) -> list[State]:
        body = state.functions.get(words[0])
        if body is None:
            return self.run_program(words, state, stdin, part)
        with self._budget.nesting:
            after, _ = self._with_jumps(body, [state.assign("@", *words[1:]).assign(LOCALS)], stdin)
        return [_restored(one, state, ["@", LOCALS, *one.variables.get(LOCALS, ())]) for one in after]

    def _divert(self, streams: Streams, state: State, run: Callable[[State], list[State]]) -> list[State]:
        if not streams.diverted:
            return run(state)
        after = run(state._replace(output=""))
        if streams.file:
            self.findings.disk.store(streams.file, streams.earlier + agreed(one.output or "" for one in after))
        return [one._replace(output=state.output) for one in after]


def _with_outcome(states: list[State], *, outcome: bool) -> list[State]:
    return [state._replace(succeeded=outcome) for state in states if state.succeeded in {outcome, None}]


def _assign(assignment: syntax.Assignment, expander: Expander) -> None:
    old = expander.state.variables.get(assignment.name, UNKNOWN_VALUE) if assignment.append else ()
    if assignment.array is not None:
        value = (*old, *expander.fields(assignment.array))
    elif assignment.index is not None:
        value = (derived([expander.string(assignment.index), expander.string(assignment.value)]),)
    else:
        value = ("".join(old[:1]) + expander.string(assignment.value), *old[1:])
    expander.state = expander.state.assign(assignment.name, *value)


def _restored(state: State, earlier: State, names: list[str]) -> State:
    variables = {name: value for name, value in state.variables.items() if name not in names}
    return state._replace(
        variables=variables | {name: earlier.variables[name] for name in names if name in earlier.variables}
    )
