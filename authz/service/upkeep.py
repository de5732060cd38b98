"""Work on the log that no call waits for: indexing, and pruning."""

import threading
import time

import structlog
from sqlalchemy import select

from authz.errors import CedargateError
from authz.loading import read_layers
from authz.places import Places
from authz.policy.config import Config, Retention
from authz.policy.documents import read_toml
from authz.policy.layout import CONFIG
from authz.service.gate import Gate
from authz.store import index
from authz.store.log import now_us
from authz.store.retention import prune
from authz.store.tables import records

INDEX_S = 15
PRUNE_S = 6 * 3600


def retention(places: Places) -> Retention:
    """The log is the machine's, so no project has a say. The user can only keep it longer than the system does.

    Raises:
        PolicyError: a layer cannot be read.

    """
    layers = read_layers(places, None)
    configs = [read_toml(Config, dict(layer.texts).get(CONFIG, ""), f"{layer.directory}/{CONFIG}") for layer in layers]
    given = [config.retention for config in configs if config.retention] or [Retention()]
    days = max(one.days for one in given)
    return Retention(days=days, refusal_days=max(days, *(one.refusal_days for one in given)))


def keep_up(gate: Gate, stopping: threading.Event) -> None:
    """Pruning goes by the newest record from before this start, so one start under a wrong clock erases nothing."""
    due = started = time.monotonic()
    with gate.log.database.read() as connection:
        known_us = connection.scalar(select(records.c.time_us).order_by(records.c.n.desc()).limit(1)) or now_us()
    while not stopping.wait(INDEX_S):
        try:
            index.catch_up(gate.log.database)
            if time.monotonic() >= due and not gate.freezes.any():
                due = time.monotonic() + PRUNE_S
                trusted_us = min(now_us(), known_us + int((time.monotonic() - started) * 1e6))
                for _ in prune(gate.log, retention(gate.places), trusted_us):
                    if stopping.wait(0.1):
                        return
        except CedargateError as error:
            structlog.get_logger().error("log not kept up", error=str(error))
