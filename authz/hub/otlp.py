"""Sending decisions to an OpenTelemetry collector, as OTLP/HTTP logs in JSON. Each goes at least once."""

import json
import os
import re
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.parse import unquote, urlsplit

from sqlalchemy import func, select

from authz.errors import InputError, ServiceError
from authz.hub.core import set_setting, setting
from authz.store.chain import Body
from authz.store.database import Database
from authz.store.hub_tables import members
from authz.store.tables import records

BATCH = 500
TIMEOUT_S = 10

_c = records.c
_SEVERITIES = {"deny": (13, "WARN"), "ask": (10, "INFO2")}
_ATTRIBUTES = ("id", "verdict", "session", "workspace", "machine", "machine_name")
_ROWS = select(records, members.c.name.label("machine_name")).outerjoin(members, members.c.id == _c.machine)


def logs_url(endpoint: str) -> str:
    """Raises InputError for an address that nothing could be sent to."""
    try:
        parts = urlsplit(endpoint)
        usable = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[^!-~]|[?#]", endpoint):
        raise InputError("`--otlp` takes a collector's address, such as https://collector.example.com:4318")
    if "@" in parts.netloc:
        raise InputError("`--otlp` is no place for a login: give it as a header, in OTEL_EXPORTER_OTLP_HEADERS")
    return endpoint.rstrip("/").removesuffix("/v1/logs") + "/v1/logs"


class Exporter:
    def __init__(self, database: Database, endpoint: str) -> None:
        self._database, self._url = database, logs_url(endpoint)
        given = (pair.partition("=") for pair in os.environ.get("OTEL_EXPORTER_OTLP_HEADERS", "").split(",") if pair)
        self._headers = {name.strip(): unquote(value.strip()) for name, _, value in given}

    def send(self) -> bool:
        """One batch, unless another replica is at it. Returns whether there may be more."""
        with self._database.read() as connection:
            if not connection.scalar(select(func.pg_try_advisory_xact_lock(2))):
                return False
            reached = int(setting(connection, "exported") or 0)
            rows = connection.execute(_ROWS.where(_c.n > reached).order_by(_c.n).limit(BATCH)).all()
            if logs := [_log(row) for row in rows if row.kind == "decision"]:
                self._post(logs)
            if rows:
                set_setting(connection, "exported", str(rows[-1].n))
                connection.commit()
        return len(rows) == BATCH

    def _post(self, logs: list[Body]) -> None:
        resource = {"attributes": [_attribute("service.name", "cedargate")]}
        scoped = [{"scope": {"name": "cedargate"}, "logRecords": logs}]
        data = json.dumps({"resourceLogs": [{"resource": resource, "scopeLogs": scoped}]}).encode()
        headers = self._headers | {"Content-Type": "application/json"}
        try:
            urllib.request.urlopen(urllib.request.Request(self._url, data, headers), timeout=TIMEOUT_S).close()  # noqa: S310 - validated as HTTP
        except (OSError, HTTPException) as error:
            raise ServiceError(f"the OTLP collector did not take the decisions: {error}") from None


def _attribute(key: str, value: str) -> Body:
    return {"key": key, "value": {"stringValue": value}}


def _log(row: Any) -> Body:  # noqa: ANN401 - a row
    number, text = _SEVERITIES.get(row.verdict, (9, "INFO"))
    return {
        "timeUnixNano": str(min(max(row.time_us * 1000, 0), (1 << 63) - 1)),
        "severityNumber": number,
        "severityText": text,
        "eventName": "cedargate.decision",
        "body": {"stringValue": row.body},
        "attributes": [_attribute(f"cedargate.{name}", getattr(row, name) or "") for name in _ATTRIBUTES],
    }
