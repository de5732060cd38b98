"""Announcing a pending approval. The call's answer never waits for this."""

import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import structlog

from authz.store.chain import Body

TIMEOUT_S = 5

_senders = ThreadPoolExecutor(2, "webhook")


def announce(url: str, approval: Body, command: str) -> None:
    _senders.submit(_post, url, approval, command)


def _post(url: str, approval: Body, command: str) -> None:
    # Chat services show `text`, and would act on markup in it, so none of the agent's words go there.
    rules = ", ".join(rule["id"] for rule in approval["rules"])
    text = f"A {approval['host']} agent waits on {rules}: {command}"
    data = json.dumps({"version": 1, "event": "approval-pending", "text": text, "approval": approval}).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})  # noqa: S310 - validated as HTTP
    try:
        urllib.request.urlopen(request, timeout=TIMEOUT_S).close()  # noqa: S310
    except OSError as error:
        structlog.get_logger().warning("webhook failed", approval=approval["id"], error=str(error))
