"""Errors that can explain themselves to a person. A deny is a result, never one of these."""


class CedargateError(Exception):
    """The base of every error whose message is meant for the user."""


class InputError(CedargateError):
    """A request or payload is malformed, or past a limit."""


class PolicyError(CedargateError):
    """A policy or configuration file is missing or invalid."""

    def __init__(self, cause: str, path: str = "", line: int = 0) -> None:
        self.cause, self.path, self.line = cause, path, line
        position = f"{path}:{line}" if line else path
        super().__init__(f"{position}: {cause}" if position else cause)


class StoreError(CedargateError):
    """The store cannot be read or written."""


class ServiceError(CedargateError):
    """The service cannot be reached, or refused the request."""
