"""The top policy layer, as the hub signs it and a machine checks it."""

from functools import lru_cache
from typing import Literal, Self

from authz.errors import PolicyError
from authz.hub.certificates import HUB
from authz.loading import builtin_layer, shipped
from authz.policy.compile import LayerFiles, Policy, compile_policy
from authz.policy.documents import Document
from authz.store.chain import Key, signed_by

_PERMITTING = LayerFiles("project", "/", (("all.cedar", "permit (principal, action, resource);"),))


class Bundle(Document):
    format: Literal[1] = 1
    version: int
    group: str
    origin: str
    files: dict[str, str]

    issued_us: int = 0
    """By this a machine tells which of two is newer. A version may come again after a restore, or a change of group."""

    @classmethod
    def verified(cls, text: str, signature: str, public_key: str) -> Self:
        """Raises PolicyError unless the hub signed it."""
        if not signed_by(public_key, signature, _statement(text)):
            raise PolicyError("the bundle is not signed by this machine's hub")
        try:
            return cls.model_validate_json(text)
        except ValueError:
            raise PolicyError("the bundle is from a newer Cedargate: upgrade") from None

    def signed(self, key: Key) -> tuple[str, str]:
        """The text, and its signature."""
        text = self.model_dump_json()
        return text, key.signature(_statement(text))

    def layer(self, directory: str = HUB) -> LayerFiles:
        return LayerFiles(HUB, directory, tuple(sorted(self.files.items())))

    def compiled(self) -> Policy:
        return compiled_alone(self.layer())


@lru_cache(maxsize=4)
def compiled_alone(layer: LayerFiles) -> Policy:
    """Above a project that permits everything. Raises PolicyError when it is invalid."""
    return compile_policy(shipped("schema.cedarschema"), [builtin_layer(), layer, _PERMITTING], "/", "/")


def _statement(text: str) -> bytes:
    return f"cedargate bundle 1\n{text}".encode()
