"""Who gets in, and what each may do."""

import os
import ssl
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass
from prometheus_client.parser import text_string_to_metric_families

from authz import wire
from authz.errors import CedargateError, InputError, PolicyError, ServiceError, StoreError
from authz.hub import certificates, joining, membership, roster
from authz.hub.access import Access
from authz.hub.core import Hub
from authz.hub.membership import HUB_SERVICE, SERVICES, HubConnection, beside, credentials_of
from authz.store.chain import Signer
from authz.v1.hub_pb2 import ListMembersRequest
from cedargate.admin import HubAdmin
from tests.hub.team import Team, account, free_address

INSPECTING = {"GetStatus", "ListMembers", "ListRecords", "CountRecords", "GetRecord", "Explain"}
INSPECTING |= {"ExportLog", "VerifyLog", "ListApprovals", "ListChanges", "Direct"}


def reachable(credentials):
    """The RPCs that Cedar lets this caller into."""
    connection, found = HubConnection(credentials, 9), set()
    for method in (method for service in SERVICES for method in service.methods):
        request = GetMessageClass(method.input_type)()
        try:
            list(connection.stream(method.name, request)) if method.server_streaming else connection.call(
                method.name, request
            )
        except CedargateError as error:
            if "rules deny" in str(error):
                continue
        found.add(method.name)
    return found


def test_each_role_may_do_its_own_work_and_no_more(team):
    people = {role: credentials_of(team.person(role, role), "person") for role in ("approver", "auditor", "monitor")}
    people["owner"] = credentials_of(team.owner, "person")
    people["machine"] = credentials_of(team.machine("laptop").places, "machine")
    people["invited"] = membership.read_token(team.token("next"))[1]
    assert {role: reachable(credentials) for role, credentials in people.items()} == {
        "owner": INSPECTING | {"Invite", "Revoke", "SetGroup", "Publish", "Freeze"},
        "approver": INSPECTING | {"AnswerApproval", "Freeze"},
        "auditor": INSPECTING,
        "monitor": set(),
        "machine": {"Sync", "Spend"},
        "invited": {"Enrol"},
    }


def test_an_owners_own_rules_count_and_must_be_valid(team):
    team.stop()
    team.start(Access('forbid (principal == Member::"admin", action == Action::"Freeze", resource);', "more.cedar"))
    assert "deny Freeze to admin" in team.cli("freeze", "--yes", expect=1).said
    with pytest.raises(PolicyError, match=r"more\.cedar:1"):
        Access('forbid (principal, action == Action::"Frieze", resource);', "more.cedar")


def test_a_token_works_once_even_in_a_race_and_not_after_it_expires(team):
    late = team.token("late", "--for", "1s")
    invitation = membership.read_token(team.token("laptop"))

    def join(n):
        with suppress(CedargateError):
            return joining.join(account(team.root / f"racer{n}"), *invitation).name

    with ThreadPoolExecutor(4) as pool:
        assert list(filter(None, pool.map(join, range(4)))) == ["laptop"]
    time.sleep(1)
    assert "has expired" in team.cli("join", late, "--yes", by=account(team.root / "late"), expect=1).said


def test_a_token_as_people_paste_it_works_and_a_cut_one_says_so(team):
    token, places = team.token("alice", "--role", "auditor"), account(team.root / "alice")
    for cut in (token[:-5], token[:300], "", token.replace("cedargate1", "cedargate2")):
        assert "not a whole token" in team.cli("join", "-", stdin=cut, by=places, expect=1).said
    team.cli("join", "-", stdin=f"\ufeff{token[:76]}\r\n{token[76:]}\r\n", by=places)
    assert "already" in team.cli("join", team.token("bob", "--role", "owner"), by=places, expect=1).said
    team.cli("leave", "person", "--yes", by=places)
    assert "hub join" in team.cli("log", by=places, expect=1).said


def test_revoking_shuts_out_an_open_connection_and_a_new_token_goes_on_with_the_chain(team):
    gate = team.machine("laptop")
    gate.flush()
    team.cli("revoke", "laptop", "--yes")
    denied = gate.check(read=".env")
    with pytest.raises(ServiceError, match="revoked"):
        gate.flush()
    assert "last owner" in team.cli("revoke", "admin", "--yes", expect=1).said
    joining.leave(gate.places, "machine")
    joining.join(gate.places, *membership.read_token(team.token("laptop")))
    team.restarted(gate).flush()
    assert [record["id"] for record in team.json("log", "--machine", "laptop")] == [denied.id]
    assert team.json("log", "verify")[0]["ok"]


def test_runners_share_a_token_are_not_flagged_when_they_end_and_go_when_it_is_revoked(team):
    token = team.token("ci", "--reusable")
    runners = [team.machine(f"runner{n}", token=token) for n in range(2)]
    team.machine("laptop").flush()
    for runner in runners:
        runner.flush()
    assert len(team.json("members")) == 4
    time.sleep(1.1)
    assert [member["flags"] for member in team.json("members", "--silent-after", "1s")[:-1]] == [["silent"]]
    team.cli("revoke", "ci", "--yes")
    for attempt in (runners[0].flush, lambda: team.machine("runner2", token=token)):
        with pytest.raises(ServiceError, match="revoked"):
            attempt()


def test_a_machine_cannot_enrol_under_anothers_log(team):
    taken, own = team.machine("first").service.log.signer, Signer(account(team.root / "second"))
    request = joining.enrolment(certificates.public_pem(certificates.new_key()), own)
    connection = HubConnection(membership.read_token(team.token("second"))[1], 9)
    request.machine = taken.machine
    with pytest.raises(InputError, match="another machine's log"):
        connection.call("Enrol", request)
    request.checkpoint_key = taken.public_key
    with pytest.raises(InputError, match="did not prove"):
        connection.call("Enrol", request)


def test_both_ends_need_a_certificate_of_this_hub(team, postgresql, monkeypatch):
    own = credentials_of(team.owner, "person")
    with Team(team.root / "other", postgresql.database(), monkeypatch) as other:
        foreign = credentials_of(other.owner, "person")
        _, invitation = membership.read_token(team.token("laptop"))
        with pytest.raises(ServiceError, match="CERTIFICATE_VERIFY_FAILED"):
            joining.join(account(team.root / "laptop"), "machine", invitation._replace(address=foreign.address))
    named = [("grpc.ssl_target_name_override", certificates.SERVER_NAME)]
    for channel in (
        grpc.insecure_channel(own.address),
        grpc.secure_channel(own.address, grpc.ssl_channel_credentials(own.authority), named),
        grpc.secure_channel(own.address, grpc.ssl_channel_credentials(own.authority, *[foreign.identity] * 2), named),
    ):
        with channel, pytest.raises(grpc.RpcError) as refusal:
            wire.stubs(channel, HUB_SERVICE)["ListMembers"](ListMembersRequest(), timeout=9)
        assert refusal.value.code() is grpc.StatusCode.UNAVAILABLE


def test_no_listener_starts_without_the_hubs_key(team, cli):
    assert "give `--hub` too" in " ".join(
        cli("serve", "--listen", free_address(), expect=2).said.replace("│", "").split()
    )
    assert "PostgreSQL address" in cli("serve", "--hub", "sqlite:///x", expect=1).said
    places = account(team.root / "replica")
    with pytest.raises(InputError, match="is missing: copy it"):
        Hub(places, team.hub.database, "")
    os.makedirs(os.path.dirname(places.key("hub")))
    with open(places.key("hub"), "w") as file:
        file.write("00" * 32)
    with pytest.raises(InputError, match="another key"):
        Hub(places, team.hub.database, "")


def test_only_the_first_start_makes_an_owner_unless_one_is_asked_for(team):
    team.cli("leave", "person", "--yes")
    roster.found(team.hub)
    team.cli("members", expect=1)
    roster.found(team.hub, "rescue")
    team.cli("revoke", "admin", "--yes")
    assert [member["name"] for member in team.json("members")] == ["rescue"]


def test_no_agent_reads_the_keys_or_runs_a_hub_command(team):
    gate = team.machine("laptop")
    for path in (
        beside(gate.places, "machine", "identity.pem"),
        gate.places.membership("person"),
        gate.places.key("hub"),
    ):
        assert gate.dry_run(read=path).decision.rules[0].id == "builtin-cedargate-state"
    assert gate.verdict(write=beside(gate.places, "machine", "standing.json")) == "deny"
    for command in (
        "hub leave",
        "hub approvals",
        "hub approve 1",
        "hub join x",
        "hub policy replay .",
        "hub lock list",
        "log flush",
    ):
        assert gate.dry_run(exec=f"cedargate {command}").decision.rules[0].id == "builtin-human-commands"


def test_metrics_are_for_monitors_alone(team):
    gate, address = team.machine("laptop"), free_address()
    gate.check(read=".env")
    gate.check(write="AGENTS.md", session={"prompts": False})
    records = gate.flush()
    team.replica.expose_metrics("127.0.0.1", int(address.partition(":")[2]))

    def scrape(places):
        tls = ssl.create_default_context(cadata=team.hub.certificate.decode())
        tls.check_hostname = False
        if places:
            tls.load_cert_chain(beside(places, "person", "identity.pem"))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
        with opener.open(f"https://{address}/metrics") as answer:
            return answer.read().decode()

    families = text_string_to_metric_families(scrape(team.person("prometheus", "monitor")))
    values = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert values["cedargate_hub_records_total",] == records
    assert values["cedargate_hub_decisions_total", "deny"] == values["cedargate_hub_approvals_pending",] == 1
    with pytest.raises(urllib.error.HTTPError, match="403"):
        scrape(team.owner)
    with pytest.raises(OSError, match=r"(?i)ssl|reset|pipe|closed"):
        scrape(None)


def test_a_machine_cannot_turn_into_a_runner_and_so_drop_out_of_sight(team):
    gate, invitation = team.machine("laptop"), membership.read_token(team.token("ci", "--reusable"))
    joining.leave(gate.places, "machine")
    with pytest.raises(InputError, match="enrolled as `laptop`"):
        joining.join(gate.places, *invitation)
    assert team.member("laptop")["state"] == "active"


def test_a_reusable_token_is_replaced_only_on_request(team):
    token = team.token("ci", "--reusable")
    assert "--replace" in team.cli("invite", "ci", "--reusable", expect=1).said
    assert "pass `--yes`" in team.cli("join", "-", stdin=token, by=account(team.root / "piped"), expect=1).said
    team.machine("runner", token=token)
    team.token("ci", "--reusable", "--replace")
    with pytest.raises(ServiceError, match="does not know this token"):
        team.machine("late", token=token)


def test_the_owner_follows_a_new_address_and_a_new_owner_takes_a_lost_ones_name(team):
    team.stop()
    team.hub.address = free_address()
    team.start()
    roster.found(team.hub)
    before = team.member("admin")["id"]
    team.cli("leave", "person", "--yes")
    roster.found(team.hub, "admin")
    (owner,) = team.json("members")
    assert (owner["name"], owner["id"] != before) == ("admin", True)
    team.machine("laptop")
    team.cli("leave", "person", "--yes")
    with pytest.raises(InputError, match="a member already"):
        roster.found(team.hub, "laptop")


def test_members_are_not_told_where_a_database_that_is_down_lies(team, postgresql):
    name = team.hub.database.name.partition("?")[0].rpartition("/")[2]
    with postgresql.connect("postgres") as connection:
        connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        connection.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
        with pytest.raises(ServiceError) as refusal:
            HubAdmin(team.owner).status()
        connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        with suppress(StoreError), team.hub.database.write():
            pass
    assert str(refusal.value) == "the hub's database cannot be used at present: try later"


def test_a_member_is_told_so_before_it_is_asked_whether_to_join(team):
    said = team.cli("join", team.token("again"), by=team.machine("first").places, expect=1).said
    assert ("as a machine already" in said, "Join it?" in said) == (True, False)


def test_what_only_a_machine_has_is_refused_at_the_hub(team):
    team.publish("", config="shared.pools.tokens = 10")
    assert "stay on the machine" in team.cli("ledger", "export", "--diffs", expect=1).said
    assert "only pools" in team.cli("budget", "add", "tokens", "1", "--to", "*", "--yes", expect=1).said


def test_a_unit_comes_as_json_too(team):
    assert team.json("unit") == [{"unit": team.cli("unit").stdout}]
