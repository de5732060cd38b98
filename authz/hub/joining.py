"""Becoming a member, and ceasing to be one."""

import os
import shutil
from contextlib import closing

from authz.errors import InputError
from authz.hub.certificates import new_key, private_pem, public_pem
from authz.hub.membership import Credentials, HubConnection, Kind, Membership
from authz.hub.standing import Standing
from authz.places import Places
from authz.store.chain import Key, Signer
from authz.v1.hub_pb2 import EnrolRequest

TIMEOUT_S = 20


def proof_statement(public_key: bytes) -> bytes:
    return b"cedargate enrolment 1\n" + public_key


def enrolment(public_key: bytes, signer: Key) -> EnrolRequest:
    proof = signer.signature(proof_statement(public_key))
    return EnrolRequest(public_key=public_key, machine=signer.machine, checkpoint_key=signer.public_key, proof=proof)


def require_outside(places: Places, kind: Kind) -> None:
    if os.path.lexists(places.membership(kind)):
        raise InputError(f"this account has joined a hub as a {kind} already: `cedargate hub leave {kind}` ends that")


def join(places: Places, kind: Kind, invitation: Credentials) -> Membership:
    """A machine has the hub's policy before it counts as enrolled, so no call of an enrolled one goes without."""
    require_outside(places, kind)
    key = new_key()
    request = EnrolRequest(public_key=public_pem(key))
    if kind == "machine":
        request = enrolment(request.public_key, Signer(places))
    with closing(HubConnection(invitation, TIMEOUT_S)) as connection:
        answer = connection.call("Enrol", request)
    membership = Membership(name=answer.name, address=invitation.address, bundle_key=answer.bundle_key)
    if kind == "machine":
        Standing.first(answer.orders, membership.bundle_key).save(places)
    membership.save(places, kind, invitation._replace(identity=answer.certificate + private_pem(key)))
    return membership


def leave(places: Places, kind: Kind) -> None:
    os.unlink(places.membership(kind))
    shutil.rmtree(os.path.dirname(places.membership(kind)))
