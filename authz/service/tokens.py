"""A token is a session, signed, and a ticket is a command's grant. They need no storage, and outlast a restart."""

import base64
import hmac
import re
from functools import lru_cache
from typing import TypeVar

from authz.errors import InputError
from authz.v1.authz_pb2 import Session, Ticket

MAX_SESSION_BYTES = 16 << 10

M = TypeVar("M", Session, Ticket)


class Tokens:
    def __init__(self, key: str) -> None:
        self._key = key.encode()
        self.session = lru_cache(maxsize=1024)(self._session)

    def issue(self, session: Session) -> str:
        if not re.fullmatch(r"[\w.-]{1,64}", session.host):
            raise InputError("`host` must be a short name of letters, digits, `.`, `_` and `-`")
        if not re.fullmatch(r"[\w-]{0,64}", session.profile):
            raise InputError("a profile's name holds only letters, digits, `_` and `-`")
        for path in (session.workspace, session.temp_dir or "/", *session.settings_paths):
            if not path.startswith("/") or "\0" in path:
                raise InputError(f"`{path[:200]}` is not an absolute path")
        if session.ByteSize() > MAX_SESSION_BYTES:
            raise InputError(f"the session is over {MAX_SESSION_BYTES >> 10} KiB")
        if session.gate:
            raise InputError("only the service opens a gate's session")
        if session.worker:
            if not hmac.compare_digest(
                session.worker.encode(), self.credential(session.worker.partition(".")[0]).encode()
            ):
                raise InputError("the worker's credential was not issued by this service")
            # Nobody is at a worker's prompt, so an ask opens an approval.
            session.prompts = False
        return self.signed(session)

    def credential(self, worker: str) -> str:
        return f"{worker}.{self._signature(str, worker)}"

    def ticket(self, text: str) -> Ticket:
        return self._verified(Ticket, text, "the command's ticket was not issued by this service")

    def _session(self, token: str) -> Session:
        return self._verified(Session, token, "the call's token was not issued by this service: open a session")

    def signed(self, message: Session | Ticket) -> str:
        text = base64.urlsafe_b64encode(message.SerializeToString(deterministic=True)).decode()
        return f"{text}.{self._signature(type(message), text)}"

    def _verified(self, kind: type[M], signed: str, complaint: str) -> M:
        text, _, signature = signed.partition(".")
        if not hmac.compare_digest(signature.encode(), self._signature(kind, text).encode()):
            raise InputError(complaint)
        return kind.FromString(base64.urlsafe_b64decode(text))

    def _signature(self, kind: type, text: str) -> str:
        return hmac.new(self._key, f"{kind.__name__}.{text}".encode(), "sha256").hexdigest()
