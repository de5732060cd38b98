"""Prometheus metrics. Counters are each replica's own, and gauges are the whole fleet's."""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from authz.clock import now_us
from authz.hub import publishing
from authz.store.database import Database
from authz.store.tables import approvals
from authz.verdict import Verdict

_PREFIX = "cedargate_hub_"


class Metrics(Collector):
    def __init__(self, database: Database) -> None:
        self._database, self._registry = database, (registry := CollectorRegistry())
        self._records = Counter(f"{_PREFIX}records", "Records taken in.", registry=registry)
        self._decisions = Counter(f"{_PREFIX}decisions", "Decisions taken in.", ["verdict"], registry=registry)
        self.calls = Histogram(f"{_PREFIX}rpc_seconds", "Time to answer.", ["method", "code"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def took(self, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self._records.inc(len(rows))
            verdicts = Tally(row["verdict"] for row in rows if row["kind"] == "decision")
            for verdict in Verdict:
                self._decisions.labels(verdict).inc(verdicts[verdict])

    def text(self) -> bytes:
        """Raises StoreError while the database is down."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        waiting = select(func.count()).where(approvals.c.state == "pending", approvals.c.expires_us > now_us())
        with self._database.read() as connection:
            machines = [member for member in publishing.survey(connection) if member["role"] == "machine"]
            pending = connection.scalar(waiting) or 0
        yield GaugeMetricFamily(f"{_PREFIX}approvals_pending", "Approvals that wait.", pending)
        unsent = sum(machine["unsent"] for machine in machines)
        yield GaugeMetricFamily(f"{_PREFIX}records_unsent", "Records that machines are known to hold back.", unsent)
        running = GaugeMetricFamily(f"{_PREFIX}machines", "Machines, by the bundle that they run.", labels=["bundle"])
        for bundle, count in Tally(machine["bundle"] for machine in machines).items():
            running.add_metric([str(bundle)], count)
        flagged = GaugeMetricFamily(f"{_PREFIX}machines_flagged", "Machines that need a look.", labels=["flag"])
        for flag in publishing.FLAGS:
            flagged.add_metric([flag], sum(flag in machine["flags"] for machine in machines))
        yield from (running, flagged)
