"""Saving an export, and reading decisions back from one."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from authz.errors import InputError
from authz.loading import past_policy
from authz.policy.compile import Policy
from authz.store import sealed
from authz.v1.admin_pb2 import ExportLogRequest
from cedargate.admin import Admin

Advance = Callable[[int, int], None]


def exported(admin: Admin, request: ExportLogRequest, advance: Advance) -> Iterator[str]:
    """Each line."""
    for piece in admin.export(request):
        advance(piece.done, piece.total)
        yield from piece.text.splitlines(keepends=True)


def write_export(admin: Admin, request: ExportLogRequest, path: str, advance: Advance) -> dict[str, Any]:
    """Leaves no file unless it is whole and has a record."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="ascii", newline="") as file:
        try:
            return {"file": path} | _copy(exported(admin, request, advance), file.write)
        except BaseException:
            os.unlink(path)
            raise


def _copy(lines: Iterator[str], write: Callable[[str], int]) -> dict[str, Any]:
    write(first := next(lines))
    header, records = json.loads(first), 0
    for line in lines:
        write(line)
        records += line.startswith(('{"type":"record"', '{"type":"pruned"'))
    if not records:
        raise InputError("no record matches, so nothing was exported")
    return {"records": records, "public_key": header["public_key"], "problems": header["problems"]}


def require_whole(path: str) -> None:
    """Raises InputError for an export that was cut or edited. Who made it takes `log verify` and a key of your own."""
    with open(path, "rb") as file:
        key = re.search(rb'"public_key": ?"([0-9a-f]+)"', file.readline())
        file.seek(0)
        if problems := sealed.check(file, key[1].decode() if key else "").problems:
            raise InputError(f"`{path}` cannot be replayed: {problems[0]}")


class History:
    """The decisions among an export's lines, oldest first, and the policies that they were made under."""

    def __init__(self, lines: Iterable[str], home: str, *, of_fleet: bool = False) -> None:
        """In a fleet's, a line that one machine has spoilt is counted and passed over."""
        self._lines, self._home, self._of_fleet, self.malformed = lines, home, of_fleet, 0
        self._layers: dict[str, list[dict[str, Any]]] = {}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for number, line in enumerate(self._lines, 1):
            try:
                entry = json.loads(line)
                if entry["type"] == "policy":
                    self._layers[entry["version"]] = entry["layers"]
                elif entry["type"] == "record" and entry["body"]["kind"] == "decision":
                    yield entry["body"]
            except (ValueError, KeyError, TypeError):
                if not self._of_fleet:
                    raise InputError(f"line {number} is not one that `cedargate log export` writes") from None
                self.malformed += 1

    def policy(self, version: str, profile: str) -> Policy:
        """Raises InputError if no decision so far was made under it, and PolicyError if it no longer compiles."""
        if version not in self._layers:
            raise InputError(f"there is no policy version `{version}`")
        return past_policy(self._layers[version], "/", self._home, profile)
