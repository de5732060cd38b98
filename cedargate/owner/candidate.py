"""A policy as it lies on disk, read without the daemon."""

import os
from dataclasses import dataclass

from authz.errors import InputError
from authz.facts import git
from authz.loading import read_layers, shipped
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
        if directory is None:
            directory = os.path.join(project, PROJECT_LAYER)
        elif not os.path.isdir(directory):
            raise InputError(f"`{directory}` is not a directory")
        elif os.path.isdir(inner := os.path.join(directory, PROJECT_LAYER)):
            directory = inner
        return cls(tuple(read_layers(places, os.path.abspath(directory))), project, places.home)

    @classmethod
    def preset(cls, places: Places, name: str) -> "Candidate":
        """A shipped preset as `init` sets it up: any other goes beside the recommended one."""
        rules = [(f"{one}.cedar", preset_text(one)) for one in dict.fromkeys(["recommended", name])]
        texts = (CONFIG, shipped(f"presets/{CONFIG}")), *rules
        builtin = LayerFiles("builtin", SHIPPED_POLICIES, (("builtin.cedar", shipped("builtin.cedar")),))
        return cls((builtin, LayerFiles("project", PRESETS, texts)), PRESETS, places.home)

    @property
    def own(self) -> LayerFiles:
        """The lowest layer that has rules: the one that its owner is working on."""
        ruling = [layer for layer in self.layers[1:] if any(name != CONFIG for name, _ in layer.texts)]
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


def preset_names() -> list[str]:
    return sorted(name.removesuffix(".cedar") for name in os.listdir(PRESETS) if name.endswith(".cedar"))


def preset_text(name: str) -> str:
    if name not in preset_names():
        raise InputError(f"there is no preset `{name}`: choose from {', '.join(preset_names())}")
    return shipped(f"presets/{name}.cedar")
