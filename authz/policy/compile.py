"""From the texts of every layer to one policy."""

import hashlib
import json
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from authz.analysis.entry import ProgramEntry
from authz.errors import PolicyError
from authz.policy import globs
from authz.policy.config import Budget, Check, Config, Ledger, Rewrite, Shared, WorkerProfile
from authz.policy.contract import compile_contract
from authz.policy.documents import read_toml
from authz.policy.engine import Engine, Layer, approver_roles
from authz.policy.layout import CONFIG, CONTRACT, PROFILES
from authz.policy.rules import Rule, parse_rules

_LOOSENING = ("roots", "rewrites", "programs", "approvals", "roles", "workers", "gates")

Texts = tuple[tuple[str, str], ...]
"""Each file's path below a layer's directory, and its text."""


class LayerFiles(NamedTuple):
    name: str
    directory: str
    texts: Texts

    trusted: bool = True
    """False for a project that no human has accepted."""


@dataclass(frozen=True, eq=False)
class Policy:
    version: str
    files: tuple[LayerFiles, ...]
    engine: Engine
    patterns: tuple[globs.Pattern, ...]
    globs: globs.GlobSet
    settings: "Settings"

    @property
    def rules(self) -> list[tuple[str, Rule]]:
        """Each with the name of its layer."""
        return [(layer.name, rule) for layer in self.engine.layers for rule in layer.rules]


@dataclass
class Settings:
    """What the layers' configuration comes to, read from the highest layer down."""

    roots: list[str] = field(default_factory=list)
    written_roots: list[str] = field(default_factory=list)
    rewrites: list[Rewrite] = field(default_factory=list)
    programs: list[dict[str, ProgramEntry]] = field(default_factory=list)
    webhooks: list[str] = field(default_factory=list)
    roles: dict[str, frozenset[str]] = field(default_factory=dict)
    reserved: set[str] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)
    ledger: Ledger | None = None
    workers: dict[str, WorkerProfile] = field(default_factory=dict)
    directories: list[str] = field(default_factory=list)
    budgets: dict[str, Budget] = field(default_factory=dict)
    shared: Shared = field(default_factory=Shared)
    gates: dict[str, Check] = field(default_factory=dict)
    knowledge_characters: int | None = None
    enforced: bool = False
    observing: bool = False
    """Whether any layer so far insists on enforcing, and whether the last one only observes."""

    observed_anywhere: bool = False
    profile_found: bool = False
    abort_on_ask: bool = False

    def add(self, config: Config, layer: LayerFiles, profile: str) -> None:
        self.observing = config.mode == "observe" and not self.enforced
        self.observed_anywhere |= self.observing
        self.enforced |= config.mode == "enforce"
        if config.mode == "observe" and not self.observing:
            self.notices.append(f"{layer.directory}/{CONFIG}: `mode` does not count: a higher layer enforces")
        if config.ledger and (self.ledger or layer.name == "project"):
            self.notices.append(f"{layer.directory}/{CONFIG}: `ledger` counts only once, in the system or user layer")
        elif config.ledger:
            self.ledger = config.ledger
        self.rewrites += () if self.observing else config.rewrites
        self.reserved.update(config.sandbox.reserve)
        self.programs += [config.programs] if config.programs else []
        self.webhooks += [str(config.approvals.webhook)] if config.approvals.webhook else []
        for role, users in config.roles.items():
            self.roles[role] = self.roles.get(role, frozenset(users)) & frozenset(users)
        self._add_work(config, layer)
        if profile in config.profiles:
            self.profile_found = True
            self.abort_on_ask |= config.profiles[profile].on_ask == "abort"

    def _add_work(self, config: Config, layer: LayerFiles) -> None:
        self.workers, self.gates = config.workers | self.workers, config.gates | self.gates
        self.knowledge_characters = self.knowledge_characters or config.knowledge_characters
        for kind, budget in config.budgets.items():
            self.budgets[kind] = self.budgets.get(kind, budget).within(budget)
        if layer.name == "hub":
            self.shared = config.shared
        elif config.shared:
            self.notices.append(f"{layer.directory}/{CONFIG}: `shared` counts only in a hub's bundle")
        if config.launcher.directories and layer.name == "project":
            self.notices.append(f"{layer.directory}/{CONFIG}: `launcher` counts only in the system or user layer")
        else:
            self.directories += config.launcher.directories


def compile_policy(schema: str, files: Sequence[LayerFiles], project: str, home: str, profile: str = "") -> Policy:
    """Compile the layers, highest first. The first is the built-in one.

    Raises:
        PolicyError: with the file, the line and the cause.

    """
    settings = Settings()
    layers: list[Layer] = []
    permitted = ruled_above = False
    for layer in files:
        config = _config(layer, settings.notices)
        settings.add(config, layer, profile)
        roots = [_absolute(root, project, home) for root in config.roots]
        if roots and ruled_above:
            settings.notices.append(
                f"{layer.directory}/{CONFIG}: `roots` does not count: it would widen a higher layer"
            )
        else:
            settings.roots += roots
            settings.written_roots += config.roots
        rules = list(_rules(layer, schema, settings.notices))
        ruled_above |= bool(rules) and layer is not files[0]
        # A lower layer cannot hand out a role that this one demands.
        settings.roles = dict.fromkeys(approver_roles(rules), frozenset[str]()) | settings.roles
        permitted |= any(rule.permits for rule in rules)
        layers += _split(layer.name, rules, observing=settings.observing)
        for name, text in layer.texts:
            if profile and name.lower() == f"{PROFILES}/{profile}.cedar".lower():
                settings.profile_found = True
                rules = list(parse_rules(text, f"{layer.directory}/{name}", schema))
                layers += _split(f"{profile} profile", rules, observing=False)
    if not permitted:
        raise PolicyError(f"no policy permits anything in `{project}`: run `cedargate init` there, or add a permit")
    if profile and not settings.profile_found:
        raise PolicyError(f"there is no profile `{profile}`: add `[profiles.{profile}]` to {CONFIG}")
    loaded = [schema, [(layer.name, layer.texts, layer.trusted) for layer in files]]
    version = hashlib.sha256(json.dumps(loaded).encode()).hexdigest()[:16]
    return _policy(version, tuple(files), Engine(layers, schema), settings)


def held_to(policy: Policy, earlier: Policy) -> Policy:
    """Allows only what both do."""
    kept = [layer for layer in earlier.engine.layers if layer.name != "builtin" and not layer.observing]
    engine = Engine([*policy.engine.layers, *kept], policy.engine.schema)
    return _policy(policy.version, policy.files, engine, policy.settings)


def _policy(version: str, files: tuple[LayerFiles, ...], engine: Engine, settings: Settings) -> Policy:
    patterns = tuple(pattern for kind, name in sorted(engine.names) if kind == "Glob" for pattern in globs.parse(name))
    return Policy(version, files, engine, patterns, globs.GlobSet(patterns), settings)


def _config(layer: LayerFiles, notices: list[str]) -> Config:
    path = f"{layer.directory}/{CONFIG}"
    config = read_toml(Config, dict(layer.texts).get(CONFIG, ""), path)
    if config.retention and layer.name == "project":
        notices.append(f"{path}: `retention` does not count in a project: set it in the user's or the system's layer")
    if layer.trusted:
        return config
    waiting = [key for key in _LOOSENING if key in config.model_fields_set] + ["mode"] * (config.mode == "observe")
    notices += [f"{path}: `{key}` does not count until a human runs `cedargate policy accept`" for key in waiting]
    return Config(profiles=config.profiles, sandbox=config.sandbox, budgets=config.budgets)


def _absolute(root: str, project: str, home: str) -> str:
    return posixpath.normpath(posixpath.join(project, home + root[1:] if f"{root}/".startswith("~/") else root))


def _rules(layer: LayerFiles, schema: str, notices: list[str]) -> Iterator[Rule]:
    for name, text in layer.texts:
        path = f"{layer.directory}/{name}"
        if name == CONTRACT:
            rules, found = compile_contract(text, path, schema)
            notices += found
            yield from rules
        elif name.lower().endswith(".cedar") and not name.startswith(f"{PROFILES}/"):
            yield from parse_rules(text, path, schema)


def _split(name: str, rules: list[Rule], *, observing: bool) -> list[Layer]:
    """The layer as it is enforced, and the part of it that only observes."""
    if observing:
        return [Layer(name, rules, observing=True)] if rules else []
    enforced = [rule for rule in rules if "observe" not in rule.annotations]
    observed = [rule for rule in rules if "observe" in rule.annotations]
    return [Layer(name, part, observing=part is observed) for part in (enforced, observed) if part]
