"""A member's side: the token that invites it, the files that it keeps, and its connection to the hub.

A token is a client certificate that may only enrol, with its key and the hub's authority. So the hub has no port that
takes a caller without a certificate, and a member knows the hub before it says anything.
"""

import base64
import os
from typing import Any, Literal, NamedTuple, Self

import grpc
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from authz import wire
from authz.autostart import private_directory
from authz.connection import Connection
from authz.errors import InputError, ServiceError
from authz.files import replace_file
from authz.hub.certificates import PEM, SERVER_NAME, key_from, private_pem
from authz.places import Places
from authz.policy.documents import Document
from authz.v1 import hub_pb2

Kind = Literal["machine", "person"]

HUB_SERVICE = hub_pb2.DESCRIPTOR.services_by_name["HubService"]
SERVICES = HUB_SERVICE, wire.ADMIN, wire.LEDGER

_TOKEN = "cedargate1"  # noqa: S105 - the format's name
_OPTIONS = [
    *wire.OPTIONS,
    ("grpc.ssl_target_name_override", SERVER_NAME),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]


class Credentials(NamedTuple):
    address: str
    authority: bytes
    identity: bytes
    """A certificate and its private key. Both this and the authority's certificate are PEM."""


def token(address: str, kind: Kind, authority: x509.Certificate, certificate: x509.Certificate, seed: bytes) -> str:
    parts = address.encode(), authority.public_bytes(Encoding.DER), certificate.public_bytes(Encoding.DER), seed
    return ".".join([_TOKEN, kind, *(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)])


def read_token(text: str) -> tuple[Kind, Credentials]:
    """White space does not count, as mail and terminals break long lines."""
    try:
        version, kind, *parts = "".join(text.removeprefix("\ufeff").split()).split(".")
        address, *certificates, seed = (base64.urlsafe_b64decode(f"{part}==") for part in parts)
        authority, own = map(x509.load_der_x509_certificate, certificates)
        own.verify_directly_issued_by(authority)
        if version == _TOKEN and kind in {"machine", "person"} and own.public_key() == key_from(seed).public_key():
            identity = own.public_bytes(PEM) + private_pem(key_from(seed))
            credentials = Credentials(address.decode(), authority.public_bytes(PEM), identity)
            return "machine" if kind == "machine" else "person", credentials
    except Exception:  # noqa: BLE001, S110 - each library has its own errors for damaged input
        pass
    raise InputError("that is not a whole token from `cedargate hub invite`")


class Membership(Document):
    version: Literal[1] = 1
    name: str
    address: str
    bundle_key: str

    @classmethod
    def read(cls, places: Places, kind: Kind) -> Self:
        try:
            with open(places.membership(kind), "rb") as file:
                return cls.model_validate_json(file.read())
        except FileNotFoundError:
            who = "an owner, approver or auditor of a hub" if kind == "person" else "enrolled with a hub"
            raise ServiceError(f"this account is not {who}: see `cedargate hub join`") from None
        except ValueError:
            raise ServiceError(f"`{places.membership(kind)}` is damaged: join the hub again") from None

    def save(self, places: Places, kind: Kind, credentials: Credentials) -> None:
        """The file that makes a member comes last."""
        replace_file(beside(places, kind, "ca.pem"), credentials.authority.decode())
        replace_file(beside(places, kind, "identity.pem"), credentials.identity.decode())
        replace_file(places.membership(kind), self.model_dump_json())


def beside(places: Places, kind: Kind, name: str) -> str:
    """Inside the state directory, which no agent can read."""
    private_directory(places.state)
    return os.path.join(private_directory(os.path.dirname(places.membership(kind))), name)


def credentials_of(places: Places, kind: Kind) -> Credentials:
    address = Membership.read(places, kind).address
    with open(beside(places, kind, "ca.pem"), "rb") as ca, open(beside(places, kind, "identity.pem"), "rb") as own:
        return Credentials(address, ca.read(), own.read())


class HubConnection(Connection):
    def __init__(self, credentials: Credentials, timeout_s: float) -> None:
        super().__init__("", "", start=False, timeout_s=timeout_s)
        self._credentials = credentials

    def _dial(self) -> tuple[grpc.Channel, dict[str, Any]]:
        address, authority, identity = self._credentials
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(authority, identity, identity), _OPTIONS)
        return channel, wire.stubs(channel, *SERVICES)

    def _lost(self, error: grpc.RpcError, stubs: dict[str, Any]) -> bool:
        """A new connection may reach another replica than the one that hangs."""
        if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
            self._stubs = {}
        return super()._lost(error, stubs)

    def _explained(self, error: grpc.RpcError) -> InputError | ServiceError:
        if error.code() in {grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED}:
            cause = (error.details() or "").rpartition("last error: ")[2]
            return ServiceError(f"the hub at {self._credentials.address} cannot be reached: {cause}")
        return super()._explained(error)
