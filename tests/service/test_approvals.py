"""Approvals, approver roles and unattended runs."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue

import pytest

from authz.errors import InputError
from authz.service import approvals
from authz.v1 import authz_pb2 as pb
from authz.wire import decoded
from tests.scratch import put

HOUR = 3600
WORKFLOW = ".github/workflows/ci.yml"
ROLE = '@id("money") @approver("finance") forbid (principal, action, resource in Glob::"billing/**") unless { context.approved };'


def attempt(gate, session=None, call=None, **operation):
    """A call from a host that cannot ask."""
    return gate.check(session={"prompts": False} | (session or {}), call=call, **(operation or {"write": "AGENTS.md"}))


def verdict(gate, **arguments):
    return decoded(attempt(gate, **arguments).verdict)


def approved(gate, seconds=0, **arguments):
    approval = attempt(gate, **arguments).approval
    gate.service.answer(approval, seconds, approve=True)
    return approval


def listed(gate, **options):
    with gate.service.log.database.read() as connection:
        return approvals.listed(connection, **options)


@pytest.fixture
def later(monkeypatch):
    return lambda seconds: monkeypatch.setattr(approvals, "now_us", lambda: int((time.time() + seconds) * 1e6))


def test_a_host_that_prompts_opens_no_approval(gate):
    assert (gate.check(write="AGENTS.md").approval, listed(gate)) == ("", [])


def test_an_approval_shows_what_was_asked_and_a_repeat_opens_no_second(gate):
    first = attempt(gate, exec="git push origin main", call={"detail": "+line"})
    assert f"cedargate approve {first.approval}" in first.message
    assert attempt(gate, exec="git push origin main", call={"detail": "+line"}).approval == first.approval
    (shown,) = listed(gate)
    assert (shown["command"], shown["detail"], shown["rules"][0]["id"]) == ("git push origin main", "+line", "push")


def test_it_lets_the_same_call_through_once_even_after_a_restart(gate):
    approval = approved(gate)
    gate.restart()
    assert gate.verdict(write="AGENTS.md") == "ask", "a dry run neither uses nor spends it"
    assert [verdict(gate), verdict(gate)] == ["allow", "ask"]
    (record,) = gate.records(verdicts=["allow"])
    assert (record["approval"], record["approver"]) == (approval, gate.service.user)
    with pytest.raises(InputError, match="is spent"):
        gate.service.answer(approval, 0, approve=True)


@pytest.mark.parametrize(
    "other",
    [
        {"write": "CLAUDE.md"},
        {"delete": "AGENTS.md"},
        {"call": {"detail": "other content"}},
        {"call": {"cwd": "src"}},
        {"session": {"host": "other"}},
    ],
    ids=str,
)
def test_it_does_not_cover_another_call(gate, other):
    approved(gate)
    assert [verdict(gate, **other), verdict(gate)] == ["ask", "allow"]


def test_it_does_not_follow_a_link_that_was_moved(gate):
    approved(gate, write="out/x")
    (gate.workspace / "out").unlink()
    (gate.workspace / "out").symlink_to(gate.home)
    assert verdict(gate, write="out/x") == "ask"


def test_it_does_not_cover_a_rule_that_came_later(gate):
    approved(gate)
    gate.policy('forbid (principal, action, resource in Glob::"*.md") unless { context.approved };')
    assert verdict(gate) == "ask"


def test_fifty_racing_retries_spend_it_once(gate):
    approved(gate)
    start = threading.Barrier(50)

    def retry(n):
        start.wait()
        return verdict(gate, call={"id": f"c{n}"})

    with ThreadPoolExecutor(50) as pool:
        assert sorted(pool.map(retry, range(50))) == ["allow"] + ["ask"] * 49


def test_one_tool_call_may_be_checked_again_until_it_has_run(gate):
    approved(gate)
    assert [verdict(gate, call={"id": "c1"}) for _ in range(2)] == ["allow", "allow"]
    assert verdict(gate, call={"id": "c1", "detail": "other"}) == "ask"
    assert verdict(gate, call={"id": "c2", "part_of": "c1", "detail": "a step"}) == "allow"
    gate.service.report(gate.call().token, "c1", pb.OUTCOME_RAN)
    assert verdict(gate, call={"id": "c1"}) == "ask"


@pytest.mark.parametrize(("path", "hours"), [(WORKFLOW, 4), ("AGENTS.md", 24)])
def test_expiry_is_a_refusal(gate, later, path, hours):
    pending = attempt(gate, write=path, call={"detail": "a diff"}).approval
    approved(gate, write=path)
    later(hours * HOUR - 60)
    assert [approval["id"] for approval in listed(gate)] == [pending]
    later(hours * HOUR + 1)
    assert verdict(gate, write=path) == "ask"
    with pytest.raises(InputError, match="is expired"):
        gate.service.answer(pending, 0, approve=True)
    gate.service.keep_house()
    assert listed(gate, approval_id=pending)[0]["detail"] == ""


def test_for_a_time_covers_that_rule_in_that_session(gate, later):
    approval = approved(gate, HOUR)
    assert [verdict(gate), verdict(gate), verdict(gate, write="CLAUDE.md")] == ["allow"] * 3
    assert verdict(gate, session={"id": "s2"}) == "ask"
    assert verdict(gate, exec=f"touch AGENTS.md {WORKFLOW}") == "ask"
    assert verdict(gate, exec="cp .env AGENTS.md") == "deny"
    later(HOUR + 1)
    assert verdict(gate) == "ask"
    later(0)
    gate.service.answer(approval, 0, approve=False)
    assert verdict(gate, write="CLAUDE.md") == "ask"


def test_a_rejected_call_is_denied_and_says_by_whom(gate):
    gate.service.answer(attempt(gate).approval, 0, approve=False)
    decision = attempt(gate)
    assert decision.verdict == pb.VERDICT_DENY
    assert f"{gate.service.user} rejected it" in decision.message
    assert gate.records(governance=True)[0]["kind"] == "rejected"


@pytest.mark.parametrize(
    "command", ["cedargate approve 1 --yes", "python -m cedargate approve 1", "cat ~/.local/state/cedargate/keys/admin"]
)
def test_an_agent_cannot_approve(shared_gate, command):
    assert shared_gate.verdict(exec=command) == "deny"


def test_a_role_takes_more_than_the_hosts_prompt(gate):
    gate.policy(ROLE)
    approval = gate.check(write="billing/a").approval
    with pytest.raises(InputError, match="lacks the role `finance`"):
        gate.service.answer(approval, 0, approve=True)
    gate.config(f'[roles]\nfinance = ["{gate.service.user}"]')
    gate.service.answer(approval, 0, approve=True)
    assert gate.check(write="billing/a").verdict == pb.VERDICT_ALLOW


def test_a_project_cannot_hand_out_a_role_that_a_higher_layer_demands(gate):
    gate.policy(ROLE, layer="system")
    gate.config(f'[roles]\nfinance = ["{gate.service.user}"]')
    with pytest.raises(InputError, match="lacks the role"):
        approved(gate, write="billing/a")


def test_the_rule_is_evaluated_again_with_the_real_approver(gate):
    gate.policy(
        'forbid (principal, action, resource in Glob::"AGENTS.md") '
        f'when {{ context has approver && context.approver == Human::"{gate.service.user}" }};'
    )
    approved(gate)
    assert verdict(gate) != "allow"


def test_a_webhook_announces_without_the_text(gate):
    received = Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.put(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        gate.config(f'[approvals]\nwebhook = "http://127.0.0.1:{server.server_port}/"')
        decision = attempt(gate, exec="git push https://me:hunter2x@example.org/r", call={"detail": "a diff"})
        sent = received.get(timeout=20)
    assert json.loads(sent)["approval"]["id"] == decision.approval
    assert b"hunter2x" not in sent
    assert b"a diff" not in sent


@pytest.mark.parametrize(("on_ask", "abort"), [("deny", False), ("abort", True)])
def test_an_unattended_ask_never_passes(gate, on_ask, abort):
    gate.config(f'[profiles.ci]\non_ask = "{on_ask}"')
    approved(gate, HOUR)
    decision = attempt(gate, session={"profile": "ci"})
    assert (decision.verdict, decision.abort, decision.approval) == (pb.VERDICT_DENY, abort, "")
    assert "unattended" in decision.message
    assert not attempt(gate, session={"profile": "ci"}, read=".env").abort


def test_a_profile_only_tightens_and_must_exist(gate):
    put(gate.layer() / "profiles/ci.cedar", 'permit (principal, action == Action::"read", resource);')
    ci = {"profile": "ci"}
    assert [gate.verdict(read=path, session=ci) for path in ("README.md", ".env")] == ["allow", "deny"]
    assert (gate.verdict(write="README.md", session=ci), gate.verdict(write="README.md")) == ("deny", "allow")
    assert "no profile `cj`" in gate.check(read="README.md", session={"profile": "cj"}).message


def test_a_cover_lifts_neither_a_rejection_nor_a_force_push_nor_a_rule_of_the_same_name(gate):
    gate.policy('@id("push") forbid (principal, action, resource in Glob::"src/**") unless { context.approved };')
    gate.service.answer(attempt(gate, exec="git push origin main").approval, 0, approve=False)
    approved(gate, HOUR, exec="git push origin topic")
    commands = ["git push origin other", "git push origin main", "git push -f origin topic", "touch src/a"]
    assert [verdict(gate, exec=command) for command in commands] == ["allow", "deny", "ask", "ask"]


def test_neither_an_answered_diff_nor_the_webhooks_address_stays_on_disk(gate):
    gate.config('[approvals]\nwebhook = "http://127.0.0.1:9/a-secret-path"', "user")
    gate.check(read="README.md")
    gate.config("", "user")
    gate.service.answer(attempt(gate, call={"detail": "a-secret-line\n" * 3000}).approval, 0, approve=False)
    assert not any(b"a-secret-" in path.read_bytes() for path in gate.state.glob("cedargate.db*"))
