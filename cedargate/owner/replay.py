"""Running a candidate policy over recorded decisions.

A record keeps the globs that its own policy named. The candidate's other globs are matched against the recorded
path. Where the record lacks a fact, Cedar is asked with and without it. A verdict that depends on it is undecidable.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from authz.errors import CedargateError, InputError, PolicyError
from authz.nesting import within
from authz.policy import globs
from authz.policy.compile import Policy
from authz.policy.engine import Ruling, combine
from authz.policy.query import Agent, Context, Query
from authz.policy.rules import Uid
from authz.service import recall
from authz.service.judge import answered
from authz.service.record import MAX_WORDS
from authz.store.chain import Body
from authz.text import label
from authz.verdict import Verdict, strictest
from cedargate.owner.candidate import Candidate
from cedargate.owner.loosening import loosenings

MALFORMED = "some records are malformed, and are not replayed"

_ANY = frozenset([Verdict.ALLOW, Verdict.ASK, Verdict.DENY])
_RANK = {Verdict.ALLOW: 0, Verdict.MODIFY: 0, Verdict.ASK: 1, Verdict.DENY: 2}


class _Reheard(NamedTuple):
    ruling: Ruling
    """Going by what the record has."""

    possible: frozenset[Verdict]
    doubt: str = ""


@dataclass(frozen=True)
class _Change:
    """From the policy that decided to the candidate. The first is None if it is lost or no longer compiles."""

    before: Policy | None
    after: Policy
    fresh: tuple[globs.Pattern, ...]
    matcher: globs.GlobSet
    same_rules: bool


class Replay:
    def __init__(self, candidate: Candidate, past: Callable[[str, str], Policy]) -> None:
        """`past` gives the policy of a version, under a profile."""
        self._candidate, self._past = candidate, past
        self._compiled = lru_cache(maxsize=16)(candidate.compiled)
        self._change = lru_cache(maxsize=32)(self._compare)
        self._version = self._compiled("").version if candidate.project else ""
        self.replayed = self.skipped = 0
        self.notices: set[str] = set()
        self._latest: dict[tuple[str, ...], str] = {}

    def loosened(self, read_present: Callable[[], Candidate]) -> set[str]:
        """What may allow more than the present policy or each workspace's latest, even if no call shows it."""
        found: set[str] = set()
        try:
            if self._candidate.project and (present := read_present()).layers[-1].texts:
                for profile in ("", *set(present.profiles) & set(self._candidate.profiles)):
                    found.update(loosenings(present.compiled(profile), self._compiled(profile)))
        except PolicyError as error:
            found.add(f"the present rules cannot be compared with the candidate's: {error}")
        for version in set(self._latest.values()) - {self._version}:
            try:
                profiles = Candidate(self._past(version, "").files, "", "").profiles
            except CedargateError:
                found.add(f"policy version `{label(version)}` is lost or no longer compiles, so no rule was compared")
                continue
            for profile in ("", *profiles):
                # Without the profile, every call of its runs is denied.
                with suppress(PolicyError):
                    change = self._change(version, profile)
                    found.update(loosenings(change.before, change.after) if change.before else ())
        return found

    def flip(self, record: Body) -> Body | None:
        """None when the verdict stays. One machine's malformed record must not end the replay for a whole fleet."""
        try:
            return self._flip(record)
        except (LookupError, TypeError, ValueError, AttributeError):
            if self._candidate.project:
                raise
            self.notices.add(MALFORMED)
            return None

    def _flip(self, record: Body) -> Body | None:
        if record.get("failure") or not record.get("accesses"):
            self.skipped += 1
            return None
        self.replayed += 1
        before = Verdict(record["verdict"])
        place = tuple(str(record.get(key)) for key in ("hostname", "user", "workspace"))
        self._latest[place] = str(record["policy_version"])
        if record["policy_version"] == self._version:
            return None
        try:
            heard = list(self._rehear(record, self._change(record["policy_version"], record.get("profile", ""))))
        except InputError:
            heard = [_Reheard(Ruling(Verdict.ALLOW), _ANY, "the machine's own layers are lost, or no longer compile")]
        except PolicyError:
            # The candidate lacks the run's profile, which denies every call.
            heard = [_Reheard(Ruling(Verdict.DENY), frozenset([Verdict.DENY]))]
        floor = strictest(min(one.possible, key=_RANK.__getitem__) for one in heard)
        possible = {
            answered(strictest([floor, verdict]), unattended="profile" in record, rewritten="rewritten" in record)
            for one in heard
            for verdict in one.possible
        }
        if possible == {before}:
            return None
        after = sorted(possible, key=_RANK.__getitem__)
        looser = _RANK[after[0]] < _RANK[before]
        ruling = combine([one.ruling for one in heard])
        # What got looser is put down to the rule that used to stop it.
        rules = [rule["id"] for rule in record["rules"]] if looser else [cause.id for cause in ruling.causes]
        return {
            **{
                key: record[key]
                for key in ("id", "time", "host", "session", "workspace", "operations", "policy_version")
            },
            "change": "undecidable" if len(after) > 1 else "looser" if looser else "stricter",
            "before": before,
            "after": after[0] if len(after) == 1 else None,
            "possible": after,
            "may_loosen": looser,
            "rules": rules if len(after) == 1 or looser else [],
            "doubt": next((one.doubt for one in heard if len(one.possible) > 1), "") if len(after) > 1 else "",
        }

    def _compare(self, version: str, profile: str) -> _Change:
        before = None
        with suppress(CedargateError):
            before = self._past(version, profile)
        if self._candidate.project:
            after = self._compiled(profile)
        elif before:
            after = self._candidate.above(before).compiled(profile)
        else:
            raise InputError(f"a hub's layer cannot be tried without policy version `{version}`")
        for setting in ("rewrites", "programs"):
            if before and getattr(before.settings, setting) != getattr(after.settings, setting):
                self.notices.add(f"the candidate's `{setting}` differ, and are not replayed: calls are not read again")
        if before and before.settings.written_roots != after.settings.written_roots:
            self.notices.add("the candidate's `roots` differ, and are not replayed: each path keeps its zone")
        fresh = tuple(p for p in after.patterns if not before or ("Glob", p.glob) not in before.engine.names)
        same_rules = before is not None and _enforced(before) == _enforced(after)
        return _Change(before, after, fresh, globs.GlobSet(fresh), same_rules)

    def _rehear(self, record: Body, change: _Change) -> Iterator[_Reheard]:
        agent, context, queries = recall.recall(record, change.after)
        for access, recorded in zip(record["accesses"], queries, strict=True):
            found, unsure, doubt = self._fresh_groups(access, record, change) if change.fresh else (set(), set(), "")
            query = recorded._replace(parents=recorded.parents | found) if found else recorded
            ruling = change.after.engine.answer(agent, query, context).enforced
            if ruling.verdict is Verdict.ASK and access["verdict"] == Verdict.ALLOW and change.before:
                # A step of an approved command was let through under that approval, and its record names none.
                asked = change.before.engine.answer(agent, recorded, context).enforced
                if asked.verdict is Verdict.ASK and not _hidden(access):
                    ruling = Ruling(Verdict.ALLOW)
            possible = {ruling.verdict, *_supposing(change.after, agent, query, context, unsure)}
            if (hidden := _hidden(access)) and (rules := _bearing(change.after, agent, query, hidden)):
                if change.before and rules == _bearing(change.before, agent, recorded, hidden) and not unsure:
                    possible = {Verdict(access["verdict"])}
                else:
                    possible, doubt = set(_ANY), "a rule reads a part of the call that was redacted or cut short"
            if "tree" in access and access["verdict"] == Verdict.DENY and ruling.verdict is not Verdict.DENY:
                possible.add(Verdict.DENY)
                doubt = "the tree was examined only up to its first denied entry"
            yield _Reheard(ruling, frozenset(possible), doubt)
        if "accesses_left_out" in record and not change.same_rules:
            yield _Reheard(Ruling(Verdict.ALLOW), _ANY, "the record lists only some of the call's accesses")

    def _fresh_groups(self, access: Body, record: Body, change: _Change) -> tuple[set[Uid], set[Uid], str]:
        """The candidate's new globs that match, those that may, and why that is not known."""
        target = access["target"] if access["resource"][0] == "File" else access.get("script")
        if not target:
            return set(), set(), ""
        home, roots = self._candidate.home, recall.roots(record)
        path = recall.absolute(target, record, home)
        if target.startswith(recall.UNKNOWN_SHOWN):
            path = f"/{target}"
        holding = [root for root in roots if within(path, root)]
        directory = access["attributes"].get("directory", False)
        found = {("Glob", glob) for glob in change.matcher.match(path, holding, home, directory=directory)}
        if (cut := recall.blurred(path)) is not None:
            below, doubt = path[:cut].rpartition("/")[0], "the path was redacted or cut short"
        elif "tree" in access:
            below, doubt = access["tree"], "the record does not list every file of the tree"
        elif not holding and ["Zone", "workspace"] in access["in"]:
            roots, below, doubt = [path], path, "the record does not say which root of the workspace held the path"
        else:
            return found, set(), ""
        return found, {("Glob", p.glob) for p in change.fresh if _reaches(p, below, roots, home)} - found, doubt


def _enforced(policy: Policy) -> set[tuple[str, str]]:
    return {(layer.name, rule.text) for layer in policy.engine.layers if not layer.observing for rule in layer.rules}


def _supposing(policy: Policy, agent: Agent, query: Query, context: Context, unsure: set[Uid]) -> Iterator[Verdict]:
    """The verdict with each of the unsure groups, and with all."""
    for more in [*({group} for group in unsure), unsure] if unsure else ():
        yield policy.engine.answer(agent, query._replace(parents=query.parents | more), context).enforced.verdict


def _reaches(pattern: globs.Pattern, directory: str, roots: list[str], home: str) -> bool:
    """Whether the pattern could match something below `directory`."""
    if pattern.base is globs.Base.ANYWHERE:
        return True
    anchored = "/" in pattern.text.rstrip("/")
    fixed = re.split(r"[^/]*[*?\[\\]", pattern.text.lstrip("/"))[0] if anchored else ""
    bases = {globs.Base.HOME: [home], globs.Base.ROOT: [""]}.get(pattern.base, roots)
    starts = [f"{base}/{fixed}".rstrip("/").casefold() for base in bases]
    return any(within(start, directory.casefold()) or within(directory.casefold(), start) for start in starts)


def _hidden(access: Body) -> set[str]:
    """The attributes, and the kinds of entity, that the record does not have as Cedar saw them."""
    if access["resource"][0] == "File":
        return set()
    texts = [*access["attributes"].items(), access["resource"], *(uid for uid in access["in"] if uid[0] != "Glob")]
    return {
        name
        for name, value in texts
        if isinstance(value, str | list)
        and value
        and (recall.blurred("".join(value)) is not None or (isinstance(value, list) and len(value) >= MAX_WORDS))
    }


def _bearing(policy: Policy, agent: Agent, query: Query, hidden: set[str]) -> list[tuple[str, str]]:
    """The enforced rules that bear on a query, if any of them depends on a hidden fact."""
    rules = [
        (layer.name, rule)
        for layer in policy.engine.layers
        if not layer.observing
        # With a name hidden, the scope that the call was in is not known either.
        for rule in (layer.rules if any(name.istitle() for name in hidden) else layer.applicable(agent, query))
    ]
    depends = any(hidden & {*rule.reads, *(kind for kind, _ in rule.names)} for _, rule in rules)
    return [(name, rule.text) for name, rule in rules] if depends else []
