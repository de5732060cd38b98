"""What must hold for every policy and every path."""

import json

import cedarpy
from hypothesis import given, settings
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from authz.access import Action
from authz.facts import trees
from authz.loading import shipped
from authz.policy import globs
from authz.policy.engine import Engine, Layer
from authz.policy.query import Agent, Context, Human, Query, Work, cedar_request
from authz.policy.rules import parse_rules
from authz.v1.authz_pb2 import Session
from authz.verdict import Verdict, strictest
from tests.scratch import put

SCHEMA = shipped("schema.cedarschema")
GROUPS = [("Glob", "a/**"), ("Glob", "b/**"), ("Glob", "*.c"), ("Zone", "temp")]
group = st.sampled_from([f'{kind}::"{name}"' for kind, name in GROUPS])
test = st.one_of(
    st.sampled_from([
        "context.approved",
        "context.unattended",
        'context.tool == "t"',
        "context.now > 5",
        "context.work.held",
        'principal.kind == "k"',
        "(resource is File && resource.directory)",
        "(context.now + 9223372036854775800 > 0)",
    ]),
    group.map("resource in {}".format),
    st.just('resource in [Glob::"a/**", Glob::"*.c"]'),
)  # fmt: skip
condition = st.recursive(
    test,
    lambda inner: (
        st.tuples(inner, st.sampled_from(["&&", "||"]), inner).map(lambda parts: "({} {} {})".format(*parts))
        | inner.map("!({})".format)
    ),
    max_leaves=3,
)


def rule(effect):
    return st.builds(
        "{} ({}, {}, {}) {};".format,
        effect,
        st.sampled_from(["principal", "principal", 'principal == Agent::"h"', 'principal in Agent::"h/k"', 'principal in Role::"r"']),
        st.sampled_from([
            "action",
            'action == Action::"read"',
            'action in Action::"change"',
            'action in [Action::"read", Action::"delete"]',
        ]),
        st.just("resource") | group.map("resource in {}".format) | group.map("resource is File in {}".format),
        st.lists(st.builds("{} {{ {} }}".format, st.sampled_from(["when", "unless"]), condition), max_size=2).map(" ".join),
    )  # fmt: skip


policies = st.lists(rule(st.sampled_from(["permit", "forbid"])), max_size=6).map(
    lambda rules: "\n".join([*rules, 'permit (principal, action == Action::"read", resource);'])
)
requests = st.lists(
    st.tuples(
        st.sampled_from([Agent("h"), Agent("h", "k"), Agent("h", role="r")]),
        st.builds(
            Query,
            st.sampled_from([Action.READ, Action.WRITE, Action.DELETE]),
            st.just(("File", "")),
            st.frozensets(st.sampled_from(GROUPS)),
            st.booleans().map(lambda directory: (("directory", directory), ("determined", True))),
        ),
        st.tuples(st.sampled_from(["t", "u"]), st.sampled_from([1, 6, 9]), st.booleans(), st.booleans()).map(
            lambda drawn: Context(*drawn[:3], work=Work(held=drawn[3]))
        ),
    ),
    min_size=10,
    max_size=25,
)


def engine(*texts):
    return Engine([Layer(str(n), parse_rules(text, "p.cedar", SCHEMA)) for n, text in enumerate(texts)], SCHEMA)


def plain_cedar(text, agent, query, context):
    for verdict, approver in ((Verdict.ALLOW, None), (Verdict.ASK, Human(""))):
        request, entities = cedar_request(agent, query, context._replace(approver=approver))
        result = cedarpy.is_authorized(request, text, json.loads(entities), SCHEMA)
        if result.diagnostics.errors:
            break
        if result.allowed:
            return verdict
    return Verdict.DENY


@settings(max_examples=80)
@given(policies, requests)
def test_the_index_and_the_cache_decide_as_plain_cedar(text, asked):
    indexed = engine(text)
    for request in asked:
        assert indexed.answer(*request).enforced.verdict is plain_cedar(text, *request)


@settings(max_examples=80)
@given(policies, rule(st.just("forbid")), requests)
def test_adding_a_forbid_never_allows_more(text, forbid, asked):
    before, same_layer, new_layer = engine(text), engine(f"{forbid}\n{text}"), engine(text, forbid)
    for request in asked:
        for after in (same_layer, new_layer):
            verdict = after.answer(*request).enforced.verdict
            assert strictest([verdict, before.answer(*request).enforced.verdict]) is verdict


segment = st.sampled_from(["a", "b", "ab", "A", "a.c", ".c", "é"])
wild = st.sampled_from(["*", "**", "a*", "*.c", "?", "[ab]", "a*c", "?b"])
pattern = st.builds(
    lambda lead, parts, tail: lead + "/".join(parts) + tail,
    st.sampled_from(["", "/"]),
    st.lists(segment | wild, min_size=1, max_size=3),
    st.sampled_from(["", "/"]),
)


@settings(max_examples=300)
@given(
    st.lists(pattern, min_size=1, max_size=8),
    st.lists(st.lists(segment, min_size=1, max_size=4).map("/".join), min_size=5),
)
def test_the_glob_index_finds_what_trying_every_pattern_finds(texts, paths):
    patterns = [parsed for text in texts for parsed in globs.parse(text)]
    indexed = globs.GlobSet(patterns)
    for path in paths:
        found = indexed.match(f"/w/{path}", ["/w"], "/home")
        assert found == {parsed.glob for parsed in patterns if parsed.matches(path, directory=False)}
        assert found >= {text for text in texts if GitIgnoreSpec.from_lines([text]).match_file(path)}


PATHS = [
    ".env",
    "src/config/.env.local",
    ".github/workflows/ci.yml",
    "../../.ssh/id_rsa",
    "../../.bashrc",
    ".git/config",
    "src/new",
]
DETOURS = [
    "./",
    ".//",
    "src/../",
    "src/auth/../../",
    "here/",
    "down/../../",
    "out/../work/project/",
    "/proc/self/cwd/",
    "../project/",
]


def test_no_spelling_gets_a_looser_verdict_than_the_path(gate):
    (gate.workspace / "here").symlink_to(".")
    (gate.workspace / "down").symlink_to("src/auth")
    (gate.root / "door").symlink_to(gate.workspace)
    for n, path in enumerate(PATHS):
        (gate.workspace / f"link{n}").symlink_to(path)
        (gate.workspace / f"{n}.env.example").symlink_to(f"here/link{n}")
    starts = [
        "",
        f"{gate.workspace}/",
        f"/{gate.workspace}/",
        f"{gate.root}/door/",
        "~/work/project/",
        f"/proc/self/root{gate.workspace}/",
    ]

    @settings(max_examples=400)
    @given(
        st.sampled_from(["read", "write"]),
        st.integers(0, len(PATHS) - 1),
        st.sampled_from(["{path}", "link{n}", "{n}.env.example"]),
        st.sampled_from(starts),
        st.lists(st.sampled_from(DETOURS), max_size=4),
    )
    def holds(action, n, end, start, detours):
        spelled = start
        for detour in detours:
            spelled = detour if detour.startswith("/") else spelled + detour
        verdict = Verdict(gate.verdict(**{action: spelled + end.format(path=PATHS[n], n=n)}))
        assert strictest([verdict, Verdict(gate.verdict(**{action: PATHS[n]}))]) is verdict

    holds()


def test_the_tree_cache_sees_every_change(gate, monkeypatch):
    monkeypatch.setattr(trees, "settled", lambda taken: True)
    judge, root = gate.service.judge, gate.workspace / "tree"
    root.mkdir()

    @settings(max_examples=40)
    @given(st.sampled_from(["", "a/", "a/b/", "c/"]), st.sampled_from([".env", "x.key", "x.py", "AGENTS.md"]))
    def holds(directory, name):
        path = root / directory / name
        path.unlink() if path.exists() else put(path, "")
        # The file system's clock ticks slower than this test.
        trees.time.sleep(0.011)
        ground = judge.ground(judge.site(Session(workspace=str(gate.workspace))), "")
        walked = {kind for kind, _ in trees.kinds(ground, str(root), str(root), None, float("inf"))}
        each = {(ground.groups(str(path), directory=path.is_dir()), path.is_dir()) for path in root.rglob("*")}
        assert walked == each

    holds()
