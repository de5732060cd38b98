"""`policy validate`, `test`, `explain` and `replay`."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from authz.access import Action
from authz.errors import InputError, PolicyError
from authz.places import SHIPPED_POLICIES, Places
from cedargate import spreadsheet
from cedargate.cli import reach, terminal, times
from cedargate.cli.checking import Host, Profile
from cedargate.cli.log import print_rules
from cedargate.cli.terminal import AsJson
from cedargate.cli.times import Moment

if TYPE_CHECKING:
    from cedargate.owner.candidate import Candidate
    from cedargate.owner.cases import Result

EXAMPLES = 5

_Directory = Annotated[str | None, typer.Argument(metavar="[DIR]", help="In place of the project's .cedargate.")]


def read_candidate(directory: str | None = None) -> "Candidate":
    from cedargate.owner.candidate import Candidate

    return Candidate.read(Places.from_environment(), os.getcwd(), directory)


def _place(path: str, line: int = 0) -> str:
    return path.removeprefix(os.getcwd() + "/") + f":{line}" * bool(line)


def validate(
    directory: _Directory = None,
    *,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Report every error in the policy, and rules that do nothing. Needs no service. Exits 1 on an error."""
    from cedargate.owner import validate as checks

    try:
        found = checks.validate(read_candidate(directory))
    except PolicyError as error:
        found = checks.Findings([checks.problem(error)])
    levels = Counter(problem.level for problem in found.problems)
    if as_json:
        terminal.emit({"valid": not levels["error"]} | asdict(found))
    else:
        for problem in found.problems:
            place = f"{_place(problem.path, problem.line)}: " * bool(problem.path)
            terminal.say(f"{place}{problem.level}: {problem.message}\n  {problem.suggestion}")
        if found.contracts:
            terminal.heading("The file contract. For each access, the first line that matches a path decides.")
            rows = (
                [one["layer"], one["access"], one["level"], one["glob"] or "(any other)", ", ".join(one["except"])]
                for one in found.contracts
            )
            terminal.table(("layer", "access", "level", "glob", "except"), rows)
        valid = f"The policy is valid (version {found.policy_version}). Warnings: {levels['warning']}."
        terminal.say(f"The policy is invalid. Errors: {levels['error']}." if levels["error"] else valid)
    raise typer.Exit(1 if levels["error"] or (strict and levels["warning"]) else 0)


def run_cases(
    directory: _Directory = None,
    *,
    preset: Annotated[str, typer.Option(metavar="NAME", help="Test a shipped preset and the built-in rules.")] = "",
    cover: Annotated[bool, typer.Option("--require-coverage", help="Fail if a rule decides no case.")] = False,
    as_junit: Annotated[bool, typer.Option("--junit", help="Print JUnit XML.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run the cases in every *_test.yaml beside the policy. Needs no service. Exits 1 if one fails or none ran."""
    from cedargate.owner import cases
    from cedargate.owner.candidate import PRESETS, Candidate
    from cedargate.owner.junit import junit

    candidate = Candidate.preset(Places.from_environment(), preset) if preset else read_candidate(directory)
    candidate.compiled()
    shipped = [f"{SHIPPED_POLICIES}/builtin_test.yaml", f"{PRESETS}/{preset}_test.yaml"]
    below = SHIPPED_POLICIES if preset else candidate.own.directory
    if preset not in {"", "recommended"}:
        shipped, below = shipped[1:], f"{PRESETS}/{preset}.cedar"
    results = [result for path in (shipped if preset else cases.suites(below)) for result in cases.run(candidate, path)]
    rules = cases.coverage(candidate, results, below)
    faults = [] if results else [f"no case ran: put some in a file such as {_place(below)}/policies/rules_test.yaml"]
    faults += [f"`{rule['id']}` decides no case" for rule in rules if cover and not rule["covered"]]
    results += [cases.Result(below, 0, "the suite", "fail", fault) for fault in faults]
    passed = all(result.status == "pass" for result in results)
    if as_junit:
        typer.echo(junit(results))
    elif as_json:
        listed = [{key: value for key, value in asdict(result).items() if key != "fired"} for result in results]
        terminal.emit({"ok": passed, "results": listed, "rules": rules})
    else:
        _print_results(results, rules)
    raise typer.Exit(0 if passed else 1)


def _print_results(results: list["Result"], rules: list[dict[str, Any]]) -> None:
    failed = [result for result in results if result.status != "pass"]
    for result in failed:
        terminal.say(f"{_place(result.path, result.line)}: {result.status}: {result.name}\n  {result.message}")
    idle = [rule["id"] for rule in rules if not rule["covered"]]
    terminal.say(
        f"{len(rules) - len(idle)} of {len(rules)} rules decide a case." + f" Not: {', '.join(idle)}." * bool(idle)
    )
    terminal.say(f"{len(results) - len(failed)} passed, {len(failed)} failed")


def explain(
    subject: Annotated[str, typer.Argument(metavar="ID|ACTION", help="A decision's id, or an action to suppose.")],
    target: Annotated[str | None, typer.Argument(help="A path, a command line, a URL, a role or a tool.")] = None,
    *,
    host: Host = "cli",
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Show a call's accesses, facts and deciding rules, and the smallest change that would allow it."""
    from authz.client import operation, session_for
    from authz.v1.admin_pb2 import ExplainRequest
    from cedargate.admin import Admin

    if target is not None and subject in set(Action):
        session = session_for(host, os.getcwd(), os.environ, profile)
        request = ExplainRequest(session=session, operation=operation(subject, target))
    # Agents may run this for the id in a refusal. Shorter prefixes would let them page through the log.
    elif target is None and re.fullmatch(r"[0-9a-f]{8,16}", subject):
        request = ExplainRequest(id=subject)
    else:
        raise typer.BadParameter(
            f"give 8 or more characters of a decision's id, or one of {', '.join(Action)} and a target"
        )
    found = Admin(Places.from_environment()).explain(request)
    terminal.emit(found) if as_json else _print_explanation(found)


def _print_explanation(found: dict[str, Any]) -> None:
    record = found["decision"]
    about = {
        key: record.get(key) for key in ("id", "verdict", "observed", "failure", "host", "subagent_kind", "profile")
    }
    more = {key: record.get(key) for key in ("tool", "approver", "policy_version")}
    terminal.fields({"call": spreadsheet.call(record)} | about | more)
    for access in record["accesses"]:
        facts = [f'in {kind}::"{name}"' for kind, name in access["in"]]
        facts += [f"{name} = {value}" for name, value in access["attributes"].items() if value not in ("", [])]
        terminal.say()
        terminal.heading(f"{access['verdict']}: {access['action']} {access['target']} [{', '.join(access['rules'])}]")
        terminal.quoted("\n".join(facts))
    print_rules(found["rules"])
    if found["remedies"]:
        terminal.say()
        terminal.heading("To allow it")
    for remedy in found["remedies"]:
        terminal.say(f"{_place(remedy['source'])}: " * bool(remedy["source"]) + remedy["advice"])
        terminal.quoted(remedy.get("text", ""))


def replay(  # noqa: PLR0913 - options
    directory: Annotated[str, typer.Argument(metavar="DIR", help="A candidate for the project's layer, or the hub's.")],
    *,
    source: Annotated[str, typer.Option("--from", metavar="FILE", help="An export, in place of the log.")] = "",
    since: Moment = None,
    until: Moment = None,
    guard: Annotated[
        bool, typer.Option("--fail-on-looser", help="Exit 1 if a verdict or a rule may get looser.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a candidate policy over this project's decisions, or the fleet's, and list the verdicts that flip."""
    from authz.v1.admin_pb2 import ExportLogRequest
    from cedargate.exports import History, exported, require_whole
    from cedargate.owner.candidate import Candidate
    from cedargate.owner.replay import MALFORMED, Replay

    if source and (since or until):
        raise typer.BadParameter("an export is replayed whole: give `--since` and `--until` to `log export`")
    candidate = (
        Candidate.for_fleet(Places.from_environment(), directory) if reach.fleet.get() else read_candidate(directory)
    )
    if not candidate.layers[-1].texts:
        raise InputError(f"`{directory}` has no policies/*.cedar, config.toml or file-contract.yaml")
    if source:
        require_whole(source)
    with ExitStack() as stack:
        request = ExportLogRequest(workspace=candidate.project, since_us=since, until_us=until, unsigned=True)
        lines: Iterable[str] = (
            stack.enter_context(open(source, encoding="utf-8", errors="replace"))
            if source
            else exported(reach.admin(), request, stack.enter_context(terminal.progress("Replaying")))
        )
        history = History(lines, candidate.home, of_fleet=reach.fleet.get() and not source)
        run, tally = Replay(candidate, history.policy), _Tally()
        for flip in filter(None, map(run.flip, history)):
            tally.add(flip)
            if as_json:
                terminal.emit(flip)
    if not as_json:
        tally.print()
    run.notices.update(run.loosened(read_candidate), [MALFORMED] * bool(history.malformed))
    for notice in sorted(run.notices):
        terminal.say(f"cedargate: {notice}", error=True)
    skipped = f" {run.skipped} more were not decided by rules." * bool(run.skipped)
    terminal.say(f"Replayed {run.replayed} decisions: {tally.summary}.{skipped}", error=as_json)
    if guard and not run.replayed:
        raise InputError("no decision was replayed, so nothing shows that the candidate is no looser")
    raise typer.Exit(1 if guard and (tally.may_loosen or run.notices) else 0)


class _Tally:
    """Flips by rule, with a few examples of each."""

    def __init__(self) -> None:
        self.may_loosen = False
        self._counts = Counter[tuple[str, str]]()
        self._examples: defaultdict[tuple[str, str], list[list[str]]] = defaultdict(list)

    def add(self, flip: dict[str, Any]) -> None:
        self.may_loosen |= flip["may_loosen"]
        title = f"{flip['before']} -> {' or '.join(flip['possible'])}: {flip['doubt'] or ', '.join(flip['rules'])}"
        self._counts[group := (flip["change"], title)] += 1
        if len(self._examples[group]) < EXAMPLES:
            self._examples[group].append([f"  {flip['id']}", times.local(flip["time"]), spreadsheet.call(flip)])

    @property
    def summary(self) -> str:
        return ", ".join(
            f"{sum(count for (change, _), count in self._counts.items() if change == kind)} {kind}"
            for kind in ("looser", "stricter", "undecidable")
        )

    def print(self) -> None:
        for (change, title), count in sorted(self._counts.items(), key=lambda item: (item[0][0], -item[1])):
            terminal.heading(f"{count} {change}, {title}")
            for example in self._examples[change, title]:
                terminal.line(example)


COMMANDS: dict[str, Callable[..., None]] = {
    "validate": validate,
    "test": run_cases,
    "explain": explain,
    "replay": replay,
}
