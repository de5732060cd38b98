"""The bounds of one analysis. Passing one ends it with an answer that is not allow."""

from authz.errors import InputError

MAX_TEXT_BYTES = 1 << 20
MAX_NESTING = 64
MAX_PATHS = 100_000
MAX_WORDS = 50_000
MAX_STEPS = 10_000
MAX_EXPANDED_CHARS = 8 << 20


class AnalysisError(InputError):
    """The text cannot be parsed, or is past a limit."""


def check_size(text: str) -> None:
    if len(text) > MAX_TEXT_BYTES // 4 and len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
        raise AnalysisError("it is over 1 MiB long")


class Allowance:
    """An amount of work that may be spent."""

    __slots__ = ("_excess", "_left", "_limit")

    def __init__(self, limit: int, excess: str) -> None:
        self._limit = self._left = limit
        self._excess = excess

    def spend(self, amount: int = 1) -> None:
        self._left -= amount
        if self._left < 0:
            raise AnalysisError(self._excess.format(f"{self._limit:,}"))

    def __enter__(self) -> None:
        self.spend()

    def __exit__(self, *_: object) -> None:
        self._left += 1


class Budget:
    """Shared by a command and everything nested in it, so that nesting cannot multiply the work."""

    __slots__ = ("characters", "nesting", "paths", "steps", "words")

    def __init__(self) -> None:
        self.nesting = Allowance(MAX_NESTING, "it nests more than {} deep")
        self.words = Allowance(MAX_WORDS, "it has more than {} words")
        self.steps = Allowance(MAX_STEPS, "it runs more than {} commands")
        self.paths = Allowance(MAX_PATHS, "it expands to more than {} paths")
        self.characters = Allowance(MAX_EXPANDED_CHARS, "it expands to more than {} characters")
