"""Work on the log that no call waits for: indexing, and pruning."""

import threading
import time

import structlog

from authz import clock
from authz.errors import CedargateError
from authz.loading import read_layers
from authz.places import Places
from authz.policy.config import Config, Retention
from authz.policy.documents import read_toml
from authz.policy.layout import CONFIG
from authz.service.gate import Gate
from authz.store import index
from authz.store.retention import prune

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
    due = time.monotonic()
    while not stopping.wait(INDEX_S):
        try:
            index.catch_up(gate.log.database)
            if time.monotonic() >= due and not gate.freezes.any():
                due = time.monotonic() + PRUNE_S
                for _ in prune(gate.log, retention(gate.places), clock.trusted_us(gate.places.state)):
                    if stopping.wait(0.1):
                        return
        except CedargateError as error:
            structlog.get_logger().error("log not kept up", error=str(error))
