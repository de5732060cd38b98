"""Changes to several files, worked out in full and then made together or not at all."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from authz.errors import InputError
from authz.files import replace_file


class Plan:
    def __init__(self) -> None:
        self._before: dict[str, str | None] = {}
        self._after: dict[str, str | None] = {}

    @property
    def changes(self) -> dict[str, str]:
        """Each path that would change, with "create", "update" or "remove"."""
        return {
            path: "remove" if text is None else "create" if self._before[path] is None else "update"
            for path, text in self._after.items()
            if text != self._before[path]
        }

    def read(self, path: str) -> str | None:
        """As the plan would leave it. None when there is no such file."""
        if path not in self._after:
            try:
                with open(path, encoding="utf-8", newline="") as file:
                    text = file.read()
            except FileNotFoundError:
                text = None
            except (OSError, UnicodeDecodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise InputError(f"`{path}` cannot be read: {cause}. Nothing was changed") from None
            self._before[path] = self._after[path] = text
        return self._after[path]

    def write(self, path: str, text: str | None) -> None:
        """None removes the file."""
        self.read(path)
        self._after[path] = text

    @contextmanager
    def json(self, path: str) -> Iterator[dict[str, Any]]:
        """Edit a JSON object in place. The file keeps its indentation, and goes if the edit leaves it empty."""
        text = (self.read(path) or "").removeprefix("\ufeff")
        data = json_object(text, path)
        before = json.dumps(data)
        yield data
        if json.dumps(data) != before:
            indent = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
            edited = json.dumps(data, indent=indent, ensure_ascii=False) + "\n"
            edited = edited.replace("\n", "\r\n") if "\r\n" in text else edited
            self.write(path, edited if data or os.path.islink(path) else None)

    def apply(self) -> None:
        """Raises InputError, with every file as it was, if one cannot be changed."""
        done: list[str] = []
        try:
            for path in self.changes:
                done.append(path)
                _put(path, self._after[path])
        except BaseException as error:
            for path in reversed(done):
                with suppress(OSError):
                    _put(path, self._before[path])
            if isinstance(error, OSError):
                raise InputError(f"`{done[-1]}` cannot be written: {error.strerror}. Nothing was changed") from None
            raise


def json_object(text: str, path: str) -> dict[str, Any]:
    """Raises InputError unless the text is one, or is blank."""
    try:
        data = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}. Nothing was changed") from None
    if not isinstance(data, dict):
        raise InputError(f"{path}: must hold a JSON object. Nothing was changed")
    return data


def _put(path: str, text: str | None) -> None:
    if text is not None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        replace_file(path, text, 0o644)
        return
    with suppress(FileNotFoundError):
        os.unlink(path)
    # Only our own kind of directory goes when empty: `.claude`, say, never the project or home above it.
    while "/." in (path := os.path.dirname(path)) and not os.listdir(path):
        os.rmdir(path)
        if os.path.basename(path).startswith("."):
            break
