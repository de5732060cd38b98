"""The programs that the analysis knows: the shipped entries, and an owner's on top of them."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import cache
from typing import Any

from authz.analysis.arguments import Program
from authz.analysis.entry import ProgramEntry

_DIRECTORY = os.path.join(os.path.dirname(__file__), "programs")
_VARIANT = re.compile(r"(?<=[a-z])(?:[\d.]{1,8}|\.exe|@[^/]{1,40})$|(?<=^mkfs)\..*")
_UNKNOWN_PROGRAM = Program("", ProgramEntry())


class Catalog:
    def __init__(
        self, tables: Mapping[str, tuple[str, dict[str, Any]]], added: Mapping[str, tuple[Program, ...]]
    ) -> None:
        self._tables = tables
        self._added = added
        self._built: dict[str, Program] = {}

    @staticmethod
    @cache
    def shipped() -> "Catalog":
        tables = {}
        for file_name in sorted(name for name in os.listdir(_DIRECTORY) if name.endswith(".toml")):
            with open(os.path.join(_DIRECTORY, file_name), "rb") as file:
                for name, table in tomllib.load(file).items():
                    tables.update(dict.fromkeys([name, *table.get("aliases", ())], (name, table)))
        return Catalog(tables, {})

    def extended(self, entries: Mapping[str, ProgramEntry]) -> "Catalog":
        """With an owner's entries. Their accesses come on top of those found without them, so they only tighten."""
        added = dict(self._added)
        for name, entry in entries.items():
            for spelling in (name, *entry.aliases):
                added[spelling] = (*added.get(spelling, ()), Program(name, entry))
        return Catalog(self._tables, added)

    def names(self) -> list[str]:
        return sorted({*self._tables, *self._added})

    def program(self, name: str) -> Program:
        """The shipped entry for a name. `python3.12` and `prisma@5` have those of `python` and `prisma`."""
        found = self._tables.get(name) or self._tables.get(_VARIANT.sub("", name.lower()))
        if found is None:
            return _UNKNOWN_PROGRAM
        name, table = found
        if name not in self._built:  # two threads may both build it, to the same end
            self._built[name] = Program(name, ProgramEntry.model_validate(table))
        return self._built[name]

    def additions(self, name: str) -> tuple[Program, ...]:
        return self._added.get(name, ())
