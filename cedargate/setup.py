"""Working out what `init` and `uninstall` change."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import tomlkit
from tomlkit.exceptions import TOMLKitError

from authz.errors import InputError
from authz.places import PROJECT_LAYER, SHIPPED_POLICIES, Places
from authz.policy.layout import CONFIG, POLICIES
from authz.switch import switch_path, switched
from hooks import hosts
from hooks.installs import Installs
from hooks.plan import Plan
from hooks.registration import Target

_PRESET = "recommended.cedar"
_SUPERVISED = "supervised.cedar"


@dataclass(frozen=True)
class Setup:
    places: Places
    project: str | None
    """None for every project of this user."""

    @property
    def layer(self) -> str:
        return os.path.join(self.project, PROJECT_LAYER) if self.project else self.places.user_layer

    @property
    def target(self) -> Target:
        return Target(self.places.home, os.environ, self.project)

    def installs(self, plan: Plan | None = None) -> Installs:
        return Installs.read(plan or Plan(), self.places.state)

    def install(self, names: Sequence[str], *, observe: bool, sandbox: bool = True, supervised: bool = False) -> Plan:
        plan = Plan()
        switch = switch_path(self.places.state)
        plan.write(switch, switched(plan.read(switch), self.project, on=sandbox))
        self._write_policy(plan, observe=observe)
        if supervised:
            self._supervise(plan)
        installs = self.installs(plan)
        installs.set_hosts(self.project, [*installs.hosts(self.project), *names])
        installs.register(plan, self.places.state, self.target, installs.hosts(self.project))
        installs.save(plan, self.places.state)
        return plan

    def uninstall(self, names: Sequence[str]) -> Plan:
        """The policy and the log stay: they are the owner's."""
        plan = Plan()
        installs = self.installs(plan)
        known = installs.hosts(self.project)
        if known:
            installs.set_hosts(self.project, set(known) - set(names or known))
            installs.save(plan, self.places.state)
        # With no record of an install, as after the state was lost, any host may still hold a hook.
        installs.register(plan, self.places.state, self.target, names or known or hosts.NAMES)
        return plan

    def _write_policy(self, plan: Plan, *, observe: bool) -> None:
        """A policy that is there, a teammate's perhaps, is left as it is."""
        policies, config = os.path.join(self.layer, POLICIES), os.path.join(self.layer, CONFIG)
        if not any(name.lower().endswith(".cedar") for _, _, names in os.walk(policies) for name in names):
            plan.write(os.path.join(policies, _PRESET), _preset(_PRESET))
            if plan.read(config) is None:
                plan.write(config, _preset(CONFIG))
        if observe:
            text = (plan.read(config) or "").removeprefix("\ufeff")
            try:
                document = tomlkit.parse(text)
                if "mode" not in document and '# mode = "enforce"' in text:
                    document = tomlkit.parse(text.replace('# mode = "enforce"', 'mode = "enforce"', 1))
            except TOMLKitError as error:
                raise InputError(f"{config}: not valid TOML: {error}. Nothing was changed") from None
            document["mode"] = "observe"
            plan.write(config, tomlkit.dumps(document))

    def _supervise(self, plan: Plan) -> None:
        rules, config = os.path.join(self.layer, POLICIES, _SUPERVISED), os.path.join(self.layer, CONFIG)
        if plan.read(rules) is None:
            plan.write(rules, _preset(_SUPERVISED))
            text = plan.read(config) or ""
            if not re.search(r"(?m)^\s*\[*\s*(?:workers|budgets|gates)\b", text):
                plan.write(config, "\n\n".join(filter(None, [text.rstrip(), _preset("supervised.toml")])))


def _preset(name: str) -> str:
    with open(os.path.join(SHIPPED_POLICIES, "presets", name), encoding="utf-8") as file:
        return file.read()
