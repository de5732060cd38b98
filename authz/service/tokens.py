"""A token is a session, signed. It needs no storage, and outlasts a restart."""

import base64
import hmac
import re
from functools import lru_cache

from authz.errors import InputError
from authz.v1.authz_pb2 import Session

MAX_SESSION_BYTES = 16 << 10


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
        text = base64.urlsafe_b64encode(session.SerializeToString(deterministic=True)).decode()
        return f"{text}.{self._signature(text)}"

    def _session(self, token: str) -> Session:
        text, _, signature = token.partition(".")
        if not hmac.compare_digest(signature.encode(), self._signature(text).encode()):
            raise InputError("the call's token was not issued by this service: open a session")
        return Session.FromString(base64.urlsafe_b64decode(text))

    def _signature(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()
