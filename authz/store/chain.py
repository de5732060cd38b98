"""How records are linked and checkpoints signed."""

import hashlib
import json
import os
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from authz.files import replace_file, secret
from authz.places import Places
from authz.text import microseconds

Body = dict[str, Any]


class Link(NamedTuple):
    seq: int = 0
    hash: str = ""


class Checkpoint(NamedTuple):
    machine: str
    seq: int
    hash: str
    signature: str


def digest(salt: str, body: str) -> str:
    return hashlib.sha256(f"{salt}{body}".encode()).hexdigest()


def link_hash(machine: str, seq: int, previous: str, body_digest: str) -> str:
    return hashlib.sha256(f"{machine}\n{seq}\n{previous}\n{body_digest}".encode()).hexdigest()


def columns(body: Mapping[str, Any]) -> dict[str, Any]:
    """What a record can be searched by."""
    rules = [rule["id"] for key in ("rules", "observed_rules") for rule in body.get(key, ())]
    return {
        "time_us": microseconds(datetime.fromisoformat(body["time"])),
        **{key: body.get(key, "") for key in ("id", "kind", "verdict", "observed", "host", "session", "workspace")},
        "call": body.get("decision") or body.get("call", ""),
        "actions": as_list(sorted({access["action"] for access in body.get("accesses", ())})),
        "rules": as_list(rules),
    }


def as_list(names: list[str]) -> str:
    """A list that can be searched for one member, as `as_list([member])`."""
    return "\n".join(["", *names, ""])


class Signer:
    """The machine's key, and its latest checkpoint. That is kept outside the database, to show a cut tail."""

    def __init__(self, places: Places) -> None:
        self.machine = secret(places.key("machine"))[:16]
        self._key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(secret(places.key("checkpoint"))))
        self.anchor_path = os.path.join(places.state, "checkpoint.json")

    def sign(self, link: Link) -> Checkpoint:
        return Checkpoint(self.machine, *link, self._key.sign(self._statement(link)).hex())

    def signed(self, checkpoint: Checkpoint) -> bool:
        try:
            statement = self._statement(Link(checkpoint.seq, checkpoint.hash))
            self._key.public_key().verify(bytes.fromhex(checkpoint.signature), statement)
        except (InvalidSignature, ValueError, TypeError):
            return False
        return checkpoint.machine == self.machine

    def anchor(self) -> Checkpoint | None:
        """None when it is missing, damaged or forged."""
        try:
            with open(self.anchor_path, encoding="utf-8") as file:
                saved = json.load(file)
            checkpoint = Checkpoint(*(saved[name] for name in Checkpoint._fields))
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return checkpoint if self.signed(checkpoint) else None

    def set_anchor(self, checkpoint: Checkpoint) -> None:
        public_key = self._key.public_key().public_bytes_raw().hex()
        replace_file(self.anchor_path, json.dumps({"version": 1, **checkpoint._asdict(), "public_key": public_key}))

    def _statement(self, link: Link) -> bytes:
        return f"cedargate checkpoint 1\n{self.machine}\n{link.seq}\n{link.hash}".encode()
