"""Telling a process from a later one with the same id, and ending what it started. Linux only."""

import os
import signal
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from authz.clock import boot_id


class Status(NamedTuple):
    parent: int
    start: str


def status(pid: int) -> Status | None:
    """None once it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] == b"Z" else Status(int(fields[1]), f"{boot_id()}/{int(fields[19])}")


def is_alive(pid: int, start: str) -> bool:
    return (found := status(pid)) is not None and found.start == start


def send(pid: int, start: str, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        descriptor = os.pidfd_open(pid)
        try:
            if is_alive(pid, start):
                signal.pidfd_send_signal(descriptor, number)
        finally:
            os.close(descriptor)


def everyone() -> dict[int, Status]:
    return {int(name): found for name in os.listdir("/proc") if name.isdigit() and (found := status(int(name)))}


def has_variable(pid: int, name: str, value: str) -> bool:
    """Whether it was started with this in its environment."""
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            return f"{name}={value}".encode() in file.read().split(b"\0")
    except OSError:
        return False


def below(tops: Collection[int], table: dict[int, Status], spared: int) -> dict[int, Status]:
    """These processes and their descendants, but for `spared` and its own."""
    found: dict[int, Status] = {}
    fresh = set(tops) & table.keys() - {spared}
    while fresh:
        found |= {pid: table[pid] for pid in fresh}
        fresh = {pid for pid, one in table.items() if one.parent in fresh and pid not in found and pid != spared}
    return found
