"""The programs that the analysis knows: the shipped entries, and an owner's on top of them."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import cache
from typing import Any

from authz.analysis.arguments import Program
from authz.analysis.entry import ProgramEntry, Use

_DIRECTORY = os.path.join(os.path.dirname(__file__), "programs")
_VARIANT = re.compile(r"(?<=[a-z])(?:[\d.]{1,8}|\.exe|@[^/]{1,40})$|(?<=^mkfs)\..*")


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
        return sorted({*self._tables, *self._added} - {""})

    def taking_content(self) -> set[str]:
        """The shipped programs that may be given a file's contents or a secret as an argument."""

        def takes(table: dict[str, Any]) -> bool:
            return Use.CONTENT in (*table.get("operands", ()), *table.get("options", {}).values())

        return {name for name, (_, table) in self._tables.items() if any(map(takes, [table, *table.get("rules", ())]))}

    def program(self, name: str) -> Program:
        """The shipped entry for a name. `python3.12` and `prisma@5` have those of `python` and `prisma`.

        A program that is not known has the entry whose name is empty.
        """
        found = self._tables.get(name) or self._tables.get(_VARIANT.sub("", name.lower()))
        name, table = found or self._tables[""]
        if name not in self._built:  # two threads may both build it, to the same end
            self._built[name] = Program(name, ProgramEntry.model_validate(table))
        return self._built[name]

    def additions(self, name: str) -> tuple[Program, ...]:
        return self._added.get(name, ())
