"""The wiring of `serve --hub`."""

import gc
import os
import re
import socket
import sys
import threading
from dataclasses import asdict, dataclass
from typing import NamedTuple

import structlog
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from authz.errors import InputError, PolicyError, ServiceError
from authz.hub import roster
from authz.hub.access import Access
from authz.hub.core import Hub
from authz.hub.otlp import Exporter, logs_url
from authz.places import Places
from authz.store.database import Database
from cedargate.daemon import GRACE_S, resident

PORT = 7443


class _Checked(NamedTuple):
    url: URL
    listen: str
    address: str
    """What members dial."""

    scraped: tuple[str, int] | None
    access: Access


@dataclass(frozen=True)
class Options:
    database: str
    listen: str = ""
    address: str = ""
    metrics: str = ""
    otlp: str = ""
    access: str = ""
    new_owner: str = ""

    def checked(self) -> _Checked:
        """Raises InputError or PolicyError for what no replica could start with."""
        listen = self.listen or f"[::]:{PORT}"
        host, port = _endpoint(listen, "--listen")
        address = self.address or (f"{socket.getfqdn()}:{port}" if host in {"::", "0.0.0.0"} else listen)  # noqa: S104
        _endpoint(address, "--address")
        scraped = _endpoint(self.metrics, "--metrics") if self.metrics else None
        if self.otlp:
            logs_url(self.otlp)
        return _Checked(_postgresql(self.database), listen, address, scraped, _access(self.access))

    def for_unit(self) -> list[str]:
        """As arguments of `serve`. Raises InputError or PolicyError for what a unit must not hold."""
        if (url := self.checked().url).password or "password" in url.query:
            raise InputError("a unit and a process's arguments are no place for a password: keep it in `~/.pgpass`")
        if self.new_owner:
            raise InputError("`--new-owner` is for one start, by hand: a unit would repeat it at each")
        given = asdict(self) | {"access": self.access and os.path.abspath(self.access)}
        named = {"hub": given.pop("database")} | given
        return [word for name, value in named.items() if value for word in (f"--{name}", value)]


def serve(places: Places, options: Options) -> None:
    """Run one replica until it is told to end."""
    try:
        import psycopg  # noqa: F401

        from authz.hub.replica import Replica, repeat
    except ImportError:
        raise ServiceError("a hub needs more packages: install `cedargate[hub]`") from None
    url, listen, address, scraped, access = options.checked()
    stopping = resident()
    places.remember()
    # The thread that holds the write lock waits this long for the interpreter after each of its statements.
    sys.setswitchinterval(0.0005)
    replica = Replica(Hub(places, Database(url), address), access)
    chores = [replica.keep_house, *([Exporter(replica.hub.database, options.otlp).send] if options.otlp else [])]
    if scraped:
        try:
            replica.expose_metrics(*scraped)
        except OSError as error:
            raise ServiceError(f"`--metrics` cannot listen on {options.metrics}: {error.strerror}") from None
    server = replica.listen(listen)
    roster.found(replica.hub, options.new_owner)
    gc.freeze()
    gc.set_threshold(20_000)
    for chore in chores:
        threading.Thread(target=repeat, args=(chore, stopping), daemon=True).start()
    structlog.get_logger().info("hub started", pid=os.getpid(), listen=listen, address=address)
    while not stopping.wait(1):
        pass
    server.stop(GRACE_S).wait()


def _endpoint(text: str, option: str) -> tuple[str, int]:
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})", text, re.ASCII)
    if not found or not 0 < int(found[2]) < 1 << 16:
        raise InputError(f"`{option}` takes HOST:PORT, such as hub.example.com:{PORT}")
    return found[1].strip("[]"), int(found[2])


def _postgresql(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.drivername not in {"postgres", "postgresql"}:
        raise InputError("`--hub` takes a PostgreSQL address, such as postgresql://db.example.com/cedargate")
    return url.set(drivername="postgresql+psycopg")


def _access(path: str) -> Access:
    if not path:
        return Access()
    try:
        with open(path, encoding="utf-8-sig") as file:
            return Access(file.read(), path)
    except UnicodeDecodeError:
        raise PolicyError("is not UTF-8 text: save it as UTF-8", path) from None
