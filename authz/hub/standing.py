"""The hub's orders, as a machine keeps them on disk. They hold while the hub is down, and across a restart."""

import os
from typing import Literal, Self

from authz.errors import CedargateError, PolicyError
from authz.files import Watch, replace_file
from authz.hub.bundles import Bundle
from authz.hub.membership import Membership, beside
from authz.places import Places
from authz.policy.compile import LayerFiles
from authz.policy.documents import Document
from authz.v1.hub_pb2 import Orders

_FILE = "standing.json"


class Standing(Document):
    version: Literal[1] = 1
    text: str = ""
    signature: str = ""
    """The last good bundle."""

    refused_signature: str = ""
    refused: str = ""
    """Why the last one that was offered was not taken."""

    frozen: frozenset[str] = frozenset()

    @classmethod
    def read(cls, places: Places) -> Self:
        """Raises PolicyError: without this file, the machine would be out from under its hub's rules."""
        try:
            with open(beside(places, "machine", _FILE), "rb") as file:
                return cls.model_validate_json(file.read())
        except (OSError, ValueError):
            cause = "is missing or damaged: `cedargate log flush` fetches it from the hub"
            raise PolicyError(cause, beside(places, "machine", _FILE)) from None

    @classmethod
    def first(cls, orders: Orders, public_key: str) -> Self:
        """Raises PolicyError if the bundle is refused, as there is no last good one to keep."""
        standing = cls().after(orders, public_key)
        if standing.refused:
            raise PolicyError(f"the hub's policy cannot be used here: {standing.refused}")
        return standing

    def save(self, places: Places) -> None:
        replace_file(beside(places, "machine", _FILE), self.model_dump_json())

    @property
    def seen(self) -> str:
        """The signature of the bundle that the hub need not send again."""
        return self.refused_signature if self.refused else self.signature

    def bundle(self, public_key: str) -> Bundle:
        return Bundle.verified(self.text, self.signature, public_key)

    def after(self, orders: Orders, public_key: str) -> Self:
        """An offered bundle must (1) be the hub's, (2) be no older than the one in force, and (3) compile here."""
        changes: dict[str, object] = {"frozen": frozenset(orders.frozen)}
        if orders.HasField("bundle"):
            text, signature = orders.bundle.text, orders.bundle.signature
            try:
                offered = Bundle.verified(text, signature, public_key)  # (1)
                held = self.bundle(public_key) if self.text else offered
                if held != offered and offered.issued_us <= held.issued_us:  # (2)
                    raise PolicyError(f"version {offered.version} is not newer than {held.version}: publish again")  # noqa: TRY301
                offered.compiled()  # (3)
                changes |= {"text": text, "signature": signature, "refused_signature": "", "refused": ""}
            except PolicyError as error:
                changes |= {"refused_signature": signature, "refused": str(error)}
        return self.model_copy(update=changes)


def layers(places: Places, watch: Watch) -> list[LayerFiles]:
    """The hub's layer, if it has published one. Raises PolicyError unless that is known for sure."""
    watch.see(path := beside(places, "machine", _FILE))
    standing = Standing.read(places)
    try:
        bundle = standing.bundle(Membership.read(places, "machine").bundle_key)
    except CedargateError as error:
        raise PolicyError(str(error), path) from None
    return [bundle.layer(os.path.join(os.path.dirname(path), "policy"))] if bundle.files else []
