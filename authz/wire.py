"""Stubs and handlers, built from the proto's own descriptors."""

from collections.abc import Callable, Iterable
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message_factory import GetMessageClass

from authz.autostart import socket_path
from authz.v1 import admin_pb2, authz_pb2, ledger_pb2
from authz.verdict import Verdict

MAX_CALL_BYTES = 32 << 20

AUTHORIZATION = authz_pb2.DESCRIPTOR.services_by_name["AuthorizationService"]
SESSIONS = authz_pb2.DESCRIPTOR.services_by_name["SessionService"]
ADMIN = admin_pb2.DESCRIPTOR.services_by_name["AdminService"]
LEDGER = ledger_pb2.DESCRIPTOR.services_by_name["LedgerService"]

# A call's `detail` may repeat its operations.
OPTIONS = [("grpc.max_receive_message_length", 3 * MAX_CALL_BYTES), ("grpc.max_send_message_length", -1)]

ENCODED = {
    Verdict.ALLOW: authz_pb2.VERDICT_ALLOW,
    Verdict.MODIFY: authz_pb2.VERDICT_MODIFY,
    Verdict.ASK: authz_pb2.VERDICT_ASK,
    Verdict.DENY: authz_pb2.VERDICT_DENY,
}
_DECODED = {number: verdict for verdict, number in ENCODED.items()}


def decoded(verdict: authz_pb2.Verdict) -> Verdict:
    """One that this version does not know is a deny."""
    return _DECODED.get(verdict, Verdict.DENY)


def address(state: str, name: str) -> str:
    from urllib.parse import quote

    return "unix:" + quote(socket_path(state, name))


def _shape(method: MethodDescriptor) -> str:
    return "_".join("stream" if streams else "unary" for streams in (method.client_streaming, method.server_streaming))


def stubs(channel: grpc.Channel, *services: ServiceDescriptor) -> dict[str, Any]:
    return {
        method.name: getattr(channel, _shape(method))(
            f"/{service.full_name}/{method.name}",
            GetMessageClass(method.input_type).SerializeToString,
            GetMessageClass(method.output_type).FromString,
            _registered_method=True,
        )
        for service in services
        for method in service.methods
    }


def serve(
    server: grpc.Server, service: ServiceDescriptor, behaviour: Callable[[MethodDescriptor], Callable[..., Any]]
) -> None:
    handlers = {
        method.name: getattr(grpc, f"{_shape(method)}_rpc_method_handler")(
            behaviour(method),
            GetMessageClass(method.input_type).FromString,
            GetMessageClass(method.output_type).SerializeToString,
        )
        for method in service.methods
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])


def plain_rules(rules: Iterable[authz_pb2.Rule]) -> list[dict[str, str]]:
    """As the log and `--json` give them."""
    return [{"id": rule.id, "reason": rule.reason, "layer": rule.layer, "source": rule.source} for rule in rules]
