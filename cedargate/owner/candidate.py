"""A policy as it lies on disk, read without the daemon."""

import os
from dataclasses import dataclass

from authz.errors import InputError
from authz.facts import git
from authz.loading import builtin_layer, read_layer, read_layers, shipped
from authz.places import PROJECT_LAYER, SHIPPED_POLICIES, Places
from authz.policy.compile import LayerFiles, Policy, compile_policy
from authz.policy.layout import CONFIG, POLICIES, PROFILES

PRESETS = os.path.join(SHIPPED_POLICIES, "presets")


@dataclass(frozen=True)
class Candidate:
    layers: tuple[LayerFiles, ...]
    project: str
    home: str

    @classmethod
    def read(cls, places: Places, here: str, directory: str | None = None) -> "Candidate":
        """The layers that hold in `here`, with `directory` in place of the project's."""
        project = git.locate(os.path.realpath(here), (), os.path.realpath(places.home))
        directory = os.path.join(project, PROJECT_LAYER) if directory is None else _layer_in(directory)
        return cls(tuple(read_layers(places, directory)), project, places.home)

    @classmethod
    def for_fleet(cls, places: Places, directory: str) -> "Candidate":
        """A hub's layer, which belongs to no project. Raises PolicyError when it is invalid."""
        from authz.hub.bundles import compiled_alone
        from authz.hub.certificates import HUB

        layers = read_layer(HUB, _layer_in(directory))
        if not layers[-1].texts:
            raise InputError(f"`{directory}` has no policies/*.cedar, config.toml or file-contract.yaml")
        compiled_alone(layers[-1])
        return cls(tuple(layers), "", places.home)

    def above(self, past: Policy) -> "Candidate":
        """A hub's layer in place of the one that a machine's policy had."""
        below = (layer for layer in past.files[1:] if layer.name != self.layers[-1].name)
        return Candidate((*self.layers, *below), "/", self.home)

    @classmethod
    def preset(cls, places: Places, name: str) -> "Candidate":
        """A shipped preset as `init` sets it up: any other goes beside the recommended one."""
        rules = [(f"{one}.cedar", preset_text(one)) for one in dict.fromkeys(["recommended", name])]
        texts = (CONFIG, shipped(f"presets/{CONFIG}")), *rules
        return cls((builtin_layer(), LayerFiles("project", PRESETS, texts)), PRESETS, places.home)

    @property
    def own(self) -> LayerFiles:
        """The lowest layer that has rules: the one that its owner is working on."""
        here = [layer for layer in self.layers[1:] if layer.name != "hub"]
        ruling = [layer for layer in here if any(name != CONFIG for name, _ in layer.texts)]
        return ruling[-1] if ruling else self.layers[-1]

    @property
    def profiles(self) -> list[str]:
        names = (name for layer in self.layers for name, _ in layer.texts if name.startswith(f"{PROFILES}/"))
        return sorted({name.removeprefix(f"{PROFILES}/").removesuffix(".cedar") for name in names})

    def path(self, name: str, folder: str = POLICIES) -> str:
        return os.path.join(self.own.directory, folder, f"{name}.cedar")

    def compiled(self, profile: str = "") -> Policy:
        """Raises PolicyError when it is invalid."""
        return compile_policy(shipped("schema.cedarschema"), self.layers, self.project, self.home, profile)


def _layer_in(directory: str) -> str:
    if not os.path.isdir(directory):
        raise InputError(f"`{directory}` is not a directory")
    inner = os.path.join(directory, PROJECT_LAYER)
    return os.path.abspath(inner if os.path.isdir(inner) else directory)


def preset_names() -> list[str]:
    return sorted(name.removesuffix(".cedar") for name in os.listdir(PRESETS) if name.endswith(".cedar"))


def preset_text(name: str) -> str:
    if name not in preset_names():
        raise InputError(f"there is no preset `{name}`: choose from {', '.join(preset_names())}")
    return shipped(f"presets/{name}.cedar")
