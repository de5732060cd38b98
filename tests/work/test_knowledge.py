import pytest

from authz.errors import CedargateError, InputError, PolicyError, ServiceError
from tests.scratch import put
from tests.work.test_tasks import attest, ready

LESSON = {
    "id": "no-todo",
    "kind": "guardrail",
    "text": "Leave no TODO.",
    "scope": ["src/**"],
    "provenance": "Review 12.",
    "review": "2099-01-01",
}
FILE = """# Ours.
version: 1
entries:
- id: narrow
  kind: pitfall
  text: Tokens are cached.
  scope: [src/auth/**]
  provenance: An outage.
  review: 2099-01-01
- {id: wide, kind: guardrail, text: Log no token., topic: logging, provenance: Policy., review: 2099-01-01}
- {id: docs, kind: pitfall, text: Links rot., scope: [docs/**], provenance: Seen., review: 2099-01-01}
"""


def activated(office, **changes):
    return office("knowledge.activate", candidate=office("knowledge.submit", lesson=LESSON | changes)["id"])


def states(office):
    return {one["id"]: one["state"] for one in office("knowledge.list")}


def test_a_coordinator_activates_after_independent_evidence_and_a_human_what_is_project_wide(office):
    author, other, coordinator = (office.launch(name) for name in ("developer", "tester", "coordinator"))
    scoped, wide = (
        author("knowledge.submit", lesson=LESSON | more)["id"] for more in ({}, {"id": "wide", "scope": []})
    )
    with pytest.raises(ServiceError, match="no independent evidence"):
        author("knowledge.confirm", candidate=scoped, evidence="I say so.")
    with pytest.raises(ServiceError, match="who-activates-knowledge"):
        coordinator("knowledge.activate", candidate=scoped)
    for candidate in (scoped, wide):
        other("knowledge.confirm", candidate=candidate, evidence="I saw it.")
    for actor, candidate in ((author, scoped), (coordinator, wide)):
        with pytest.raises(ServiceError, match="who-activates-knowledge"):
            actor("knowledge.activate", candidate=candidate)
    assert other.id in coordinator("knowledge.activate", candidate=scoped)["provenance"]
    office("knowledge.activate", candidate=wide)
    assert states(office) == {"no-todo": "active", "wide": "active"}
    narrowed = author("knowledge.submit", lesson=LESSON | {"id": "wide"})["id"]
    other("knowledge.confirm", candidate=narrowed, evidence="I saw it.")
    with pytest.raises(ServiceError, match="who-activates-knowledge"):
        coordinator("knowledge.activate", candidate=narrowed)


@pytest.mark.parametrize("saved", [FILE, "\ufeff" + FILE.replace("\n", "\r\n"), FILE.rstrip()])
def test_a_worker_is_given_what_matches_with_project_wide_lessons_first(office, saved):
    path = put(office.layer() / "knowledge.yaml", saved)
    activated(office)
    assert path.read_text().startswith(FILE)
    prompt = office.launch("developer", write=["src/**"]).prompt
    assert [line.split("`")[1] for line in prompt.splitlines() if line.startswith("- ")] == [
        "wide",
        "narrow",
        "no-todo",
    ]


def test_overflow_is_an_error(office):
    put(office.layer() / "knowledge.yaml", FILE)
    office.config('knowledge_characters = 80\nlauncher.directories = ["~/.local/bin"]', "user")
    office.plan("developer")
    with pytest.raises(PolicyError, match="2 lessons for this work take"):
        office.plan("developer", write=["docs/**"])


def test_an_unrun_check_blocks_verification_whatever_becomes_of_the_file(office):
    activated(office, checks=["lint"])
    task, tree, tester = ready(office)
    (office.layer() / "knowledge.yaml").unlink()
    put(tree / "src/more.py", "x\n")
    tester("task.gates", task=task, only=["test"])
    tester("task.report", task=task, passed={"ttl": "seen"}, failed={})
    with pytest.raises(ServiceError, match="checks missing: lint"):
        office("task.verify", task=task)
    attest(tester, task)
    assert office("task.verify", task=task)["state"] == "verified_in_workspace"


def test_a_lesson_goes_stale_with_its_paths_its_dependencies_or_its_date(office):
    activated(office, id="path", paths=["src/auth"])
    activated(office, id="dependency", dependencies=["package.json"])
    activated(office, id="date", review=str(office.now.astimezone().date()))
    office.sh("echo x >> src/app.py && git commit -qam other")
    assert set(states(office).values()) == {"active"}
    office.sh("echo x | tee -a src/auth/token.py package.json && git commit -qam both")
    office.wait(86400)
    assert set(states(office).values()) == {"stale"}
    assert office("knowledge.renew", lesson="path", review="2099-01-01")["revision"] == 2
    assert [pin["id"] for pin in office.plan("developer", write=["src/**"])["plan"]["knowledge"]] == ["path"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"text": "Use ghp_" + "a1B2" * 9}, "holds a secret"),
        ({"checks": ["pytest -q; rm x"]}, "checks"),
        ({"checks": ["absent"]}, r"no `\[gates.absent\]`"),
        ({"topic": "logging"}, "conflicts with `wide`"),
        ({"paths": [".env"]}, "is not committed"),
        ({"kind": "verification"}, "needs `checks`"),
    ],
)
def test_a_bad_candidate_is_refused(office, changes, cause):
    put(office.layer() / "knowledge.yaml", FILE)
    with pytest.raises(InputError, match=cause):
        office("knowledge.submit", lesson=LESSON | changes)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("Links rot.,", "x, topic: logging,"), ":11: `docs` conflicts with `wide`"),
        (("id: docs", "id: wide"), ":11: .* twice"),
        (("text: Tokens", "txt: Tokens"), ":6: unknown key"),
    ],
)
def test_a_bad_file_stops_a_launch_and_names_its_line(office, edit, cause):
    put(office.layer() / "knowledge.yaml", FILE.replace(*edit))
    with pytest.raises(CedargateError, match=cause):
        office.plan("developer")
