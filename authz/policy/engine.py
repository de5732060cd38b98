"""Asking Cedar. Each layer is evaluated by itself, and the strictest verdict wins.

Two shortcuts leave every answer as plain Cedar would give it: only the rules whose scope can match are
evaluated, and answers are kept under a key that covers all that the rules read.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import cedarpy

from authz.policy.query import Agent, Context, Human, Principal, Query, cedar_request
from authz.policy.rules import EVERYTHING, Rule, Uid, parse_schema
from authz.verdict import Verdict, strictest

CACHED_ANSWERS = 2048
GOVERNANCE = ("approve", "grant", "launch", "transition", "rollback", "request")

_GROUPS = dict.fromkeys(["write", "delete"], "change") | dict.fromkeys(GOVERNANCE, "govern")
_CLAIMED = frozenset(("Zone", name) for name in ("leased", "deletable", "locked"))
_PERMIT_ALL = "permit (principal, action, resource);"


class Cause(NamedTuple):
    """Why a layer ruled as it did: a rule, or a failure in words."""

    layer: str
    rule: Rule | None
    failure: str = ""

    @property
    def id(self) -> str:
        return self.rule.id if self.rule else "no-permit"

    @property
    def reason(self) -> str:
        return self.failure or (self.rule.reason if self.rule else "")


class Ruling(NamedTuple):
    verdict: Verdict
    causes: tuple[Cause, ...] = ()


class Answer(NamedTuple):
    enforced: Ruling
    observed: Ruling
    """As it would be with every observing rule enforced."""


def combine(rulings: Sequence[Ruling]) -> Ruling:
    if len(rulings) == 1:
        return rulings[0]
    verdict = strictest(ruling.verdict for ruling in rulings)
    causes = (cause for ruling in rulings if ruling.verdict is verdict for cause in ruling.causes)
    return Ruling(verdict, tuple(dict.fromkeys(causes)))


def approver_roles(rules: Iterable[Rule | None]) -> frozenset[str]:
    return frozenset(rule.annotations["approver"] for rule in rules if rule and rule.annotations.get("approver"))


def _concerns(rule: Rule, action: str) -> bool:
    return rule.actions is None or action in rule.actions or _GROUPS.get(action) in rule.actions


class Layer:
    """Rules that Cedar evaluates together. A layer with no permits contributes only its forbids."""

    def __init__(self, name: str, rules: Sequence[Rule], *, observing: bool = False) -> None:
        self.name, self.rules, self.observing = name, rules, observing
        self.has_permits = any(rule.permits for rule in rules)
        self._permit_roles = approver_roles(rule for rule in rules if rule.permits)
        self._guarded: defaultdict[Uid | None, list[int]] = defaultdict(list)
        for position, rule in enumerate(rules):
            for uid in rule.guard or [None]:
                self._guarded[uid].append(position)
        self._parsed = lru_cache(maxsize=1024)(self._parse)

    def rule_on(self, agent: Principal, query: Query, context: Context, schema: cedarpy.Schema) -> Ruling:
        positions = self._slice(agent, query)
        if not positions and not self.has_permits:
            return Ruling(Verdict.ALLOW)
        first = self._evaluate(positions, agent, query, context, schema)
        if first.verdict is Verdict.ALLOW or context.approver or any(c.rule and c.failure for c in first.causes):
            return first
        if not any(self.rules[n].heeds_approval or EVERYTHING in self.rules[n].reads for n in positions):
            return first
        someone = Human("", approver_roles(cause.rule for cause in first.causes) | self._permit_roles)
        approved = self._evaluate(positions, agent, query, context._replace(approver=someone), schema)
        if approved.verdict is Verdict.DENY:
            return approved
        # With no forbid in the way, what asks is the permit that waits for an approval.
        return Ruling(Verdict.ASK, first.causes if first.causes[0].rule else approved.causes)

    def applicable(self, agent: Principal, query: Query) -> list[Rule]:
        """The rules whose scope can match."""
        return [self.rules[position] for position in self._slice(agent, query)]

    def _slice(self, agent: Principal, query: Query) -> tuple[int, ...]:
        uids = (None, *agent.uids, query.uid, *query.parents)
        found = {position for uid in uids for position in self._guarded.get(uid, ())}
        return tuple(sorted(n for n in found if _concerns(self.rules[n], query.action)))

    def _parse(self, positions: tuple[int, ...]) -> cedarpy.PolicySet:
        texts = [self.rules[position].text for position in positions]
        return cedarpy.PolicySet.from_str("\n".join(texts if self.has_permits else [*texts, _PERMIT_ALL]))

    def _evaluate(
        self, positions: tuple[int, ...], agent: Principal, query: Query, context: Context, schema: cedarpy.Schema
    ) -> Ruling:
        request, entities = cedar_request(agent, query, context)
        # Entities built without the schema lose the action hierarchy, and a forbid on `change` would pass unseen.
        result = cedarpy.is_authorized(
            request, self._parsed(positions), cedarpy.Entities.from_json_str(entities, schema), schema
        )
        rules = {f"policy{n}": self.rules[position] for n, position in enumerate(positions)}
        # Cedar skips a rule that fails, a forbid included.
        if result.diagnostics.errors or result.decision is cedarpy.Decision.NoDecision:
            errors = result.diagnostics.errors or ["no decision"]
            return Ruling(Verdict.DENY, tuple(self._failure(error, rules) for error in sorted(errors)))
        deciding = set(result.diagnostics.reasons)
        causes = tuple(Cause(self.name, rule) for name, rule in rules.items() if name in deciding)
        if result.allowed:
            return Ruling(Verdict.ALLOW, causes)
        unpermitted = Cause(self.name, None, f"No rule of the {self.name} policy permits this. Its owner can add one.")
        return Ruling(Verdict.DENY, causes or (unpermitted,))

    def _failure(self, error: str, rules: dict[str, Rule]) -> Cause:
        for name, rule in rules.items():
            if f"`{name}`" in error:
                detail = error.partition(f"`{name}`: ")[2] or error
                return Cause(
                    self.name, rule, f"The rule failed: {detail}. Its owner must mend {rule.path}:{rule.line}."
                )
        raise RuntimeError(f"Cedar could not evaluate the query: {error}")


class Engine:
    def __init__(self, layers: Sequence[Layer], schema: str) -> None:
        self.layers = layers
        self.names = frozenset(name for layer in layers for rule in layer.rules for name in rule.names)
        self._reads = frozenset(name for layer in layers for rule in layer.rules for name in rule.reads)
        self.supervises = bool(self._reads & {"work", EVERYTHING} or self.names & _CLAIMED)
        """Whether any rule depends on leases, locks, budgets or tasks."""

        self.schema, self._schema = schema, parse_schema(schema)
        self._answers: dict[Hashable, Answer] = {}
        self._named, self._reduced = cache(self._names_for), lru_cache(maxsize=256)(self._reduce)

    def answer(self, agent: Principal, query: Query, context: Context) -> Answer:
        key = self.key(agent, query, context)
        if (known := self._answers.get(key)) is not None:
            return known
        # A worker's subagent never has more than the worker.
        askers = [agent, agent._replace(kind="")] if isinstance(agent, Agent) and agent.role and agent.kind else [agent]
        rulings = [(layer, layer.rule_on(one, query, context, self._schema)) for one in askers for layer in self.layers]
        answer = Answer(
            combine([ruling for layer, ruling in rulings if not layer.observing]),
            combine([ruling for _, ruling in rulings]),
        )
        if len(self._answers) >= CACHED_ANSWERS:
            self._answers.clear()
        self._answers[key] = answer
        return answer

    def key(self, agent: Principal, query: Query, context: Context) -> Hashable:
        """The query, less the groups that no rule for its action names and the attributes that none reads."""
        reads = self._reads
        if EVERYTHING in reads:
            return agent, query, context
        return (
            agent,
            self._reduced(query),
            context.tool if "tool" in reads else None,
            context.now if "now" in reads else None,
            context.command if "command" in reads else None,
            context.via,
            context.unattended,
            context.approver,
            context.work if self.supervises else None,
            context.about,
        )

    def _reduce(self, query: Query) -> Query:
        attributes = tuple(attribute for attribute in query.attributes if attribute[0] in self._reads)
        return Query(query.action, query.uid, query.parents & self._named(query.action), attributes)

    def _names_for(self, action: str) -> frozenset[Uid]:
        rules = (rule for layer in self.layers for rule in layer.rules if _concerns(rule, action))
        return frozenset(name for rule in rules for name in rule.names)
