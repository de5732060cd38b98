"""How records are linked and checkpoints signed."""

import hashlib
import json
import os
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from authz.files import replace_file, secret
from authz.places import Places
from authz.text import microseconds

Body = dict[str, Any]

COLUMNS = ("id", "time_us", "kind", "verdict", "session", "workspace", "call")
_LINES, _stored = "\n%s" * len(COLUMNS), itemgetter(*COLUMNS)


class Link(NamedTuple):
    seq: int = 0
    hash: str = ""


class Checkpoint(NamedTuple):
    machine: str
    seq: int
    hash: str
    signature: str


def preface(salt: str, stored: Mapping[str, Any]) -> str:
    """The salt and the `COLUMNS`, a line each. Covering those spares verification from parsing bodies."""
    return f"{salt}{_LINES % _stored(stored)}"


def digest(preface: str, body: str) -> str:
    return hashlib.sha256(f"{preface}\n{body}".encode()).hexdigest()


def link_hash(machine: str, seq: int, previous: str, body_digest: str) -> str:
    return hashlib.sha256(f"{machine}\n{seq}\n{previous}\n{body_digest}".encode()).hexdigest()


def columns(body: Mapping[str, Any]) -> dict[str, Any]:
    """The parts of a body that are stored beside it too, in the order of `COLUMNS`."""
    return {
        "id": body["id"],
        "time_us": _microseconds(body["time"]),
        "kind": body.get("kind", ""),
        "verdict": body.get("verdict", ""),
        "session": body.get("session", ""),
        "workspace": body.get("workspace", ""),
        "call": body.get("decision") or body.get("call", ""),
    }


@lru_cache(maxsize=1)
def _microseconds(time: str) -> int:
    """The records of one entry share their time."""
    return microseconds(datetime.fromisoformat(time))


def signed_by(public_key: str, signature: str, statement: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(bytes.fromhex(signature), statement)
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True


class Verifier:
    """Whose chain it is, and the key that its checkpoints must be signed with."""

    def __init__(self, machine: str, public_key: str) -> None:
        self.machine, self.public_key = machine, public_key

    def signed(self, checkpoint: Checkpoint) -> bool:
        statement = self._statement(Link(checkpoint.seq, checkpoint.hash))
        return checkpoint.machine == self.machine and signed_by(self.public_key, checkpoint.signature, statement)

    def _statement(self, link: Link) -> bytes:
        return f"cedargate checkpoint 1\n{self.machine}\n{link.seq}\n{link.hash}".encode()


class Key(Verifier):
    def __init__(self, machine: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        super().__init__(machine, self._key.public_key().public_bytes_raw().hex())

    def sign(self, link: Link) -> Checkpoint:
        return Checkpoint(self.machine, *link, self.signature(self._statement(link)))

    def signature(self, statement: bytes) -> str:
        return self._key.sign(statement).hex()


class Signer(Key):
    """The machine's key, and its latest checkpoint. That is kept outside the database, to show a cut tail."""

    def __init__(self, places: Places) -> None:
        super().__init__(secret(places.key("machine"))[:16], bytes.fromhex(secret(places.key("checkpoint"))))
        self.anchor_path = os.path.join(places.state, "checkpoint.json")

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
        saved = {"version": 1, **checkpoint._asdict(), "public_key": self.public_key}
        replace_file(self.anchor_path, json.dumps(saved))
