"""A command's text without the file contents and secrets that it carries, for refusals and the log."""

import re
import shlex
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from authz.access import UNKNOWN, Access, Command
from authz.analysis import carriers
from authz.analysis.arguments import Arguments
from authz.analysis.bash.parser import Parser
from authz.analysis.bash.syntax import Node, Parameter, Part, Redirect, Redirected, Simple, Text, Word
from authz.analysis.catalog import Catalog
from authz.analysis.entry import Use
from authz.analysis.limits import AnalysisError, Budget, check_size
from authz.analysis.values import plain
from authz.redact import redact

MAX_PART_CHARS = 200
MAX_SCRIPT_CHARS = 80
MAX_WRAPPER_WORDS = 16

_GAP = "…"
_PRINTERS = frozenset({"echo", "printf"})
_NO_FILE = re.compile(r"\d*-?|/dev/(?:null|stdout|stderr|tty)")
_QUOTING = re.compile(r"""['"\\]""")
_ASSIGNING = re.compile(r"(?<![^\s;&|(`'\"])(?:[A-Za-z_]\w*+\+?=|for \w++ in\b)")
_PATHS = re.compile(r"[\w./:~@+-]*")
_BARE_WORD = re.compile(r"""[^\s=;&|()'"]+""")
_PIECE = re.compile(r"\w{4,}")


@dataclass
class Hidden:
    """What the outlines of one call have left out so far. Expanding a variable must not bring it back."""

    anything: bool = False
    pieces: set[str] = field(default_factory=set)

    whole: str = ""
    """The call's own text."""

    @cached_property
    def _shown(self) -> set[str]:
        return set(_BARE_WORD.findall(redact(outline(self.whole))))

    def marked(self, access: Access) -> Access:
        """The log keeps a command's expanded words unless its text shows that something was left out."""
        command, part = access.resource, access.part
        if isinstance(command, Command) and "$" in part and _GAP not in part:
            words = command.subcommand, *command.operands, *(flag for flag in command.flags if flag[1:2] != "-")
            if {text for word in words if (text := plain(word).strip(UNKNOWN)) not in part} - self._shown:
                return replace(access, part=f"{part} {_GAP}")
        return access


class _Cut(NamedTuple):
    start: int
    end: int
    replacement: str = _GAP


def outline(command: str) -> str:
    """The command with `…` for each heredoc, here-string, text printed to a file, long script and secret value."""
    return _outline(command, Budget()) or _opening(command)


def parse(text: str, budget: Budget, hidden: Hidden) -> Node:
    """The syntax tree, in which each command has the outline of its own text."""
    parser = Parser(text, budget)
    tree, hidden.whole = parser.program(), hidden.whole or text
    _label(parser, Budget(), hidden, frozenset(hidden.pieces))
    return tree


def excerpt(text: str) -> str:
    return plain(text[: 4 * MAX_PART_CHARS]).replace("\\\n", "").replace(UNKNOWN, _GAP)[:MAX_PART_CHARS].rstrip()


@cache
def _signs() -> re.Pattern[str]:
    names = "|".join(map(re.escape, sorted(_PRINTERS | Catalog.shipped().taking_content())))
    return re.compile(rf"<<|\b(?:{names})\b")


def _first_sign(text: str) -> re.Match[str] | None:
    """Where the text may begin to carry contents. A long script has no sign but its quotes."""
    sign = _signs().search(text)
    if "$" in text or "\n" in text:
        sign = _ASSIGNING.search(text, 0, sign.start() if sign else len(text)) or sign
    quote = len(text) > MAX_SCRIPT_CHARS and _QUOTING.search(text, 0, sign.start() if sign else len(text))
    return quote or sign


def _opening(text: str) -> str:
    """As much as is safe to show of text that cannot be parsed."""
    sign = _first_sign(text)
    return f"{text[: sign.end()]} {_GAP}" if sign else text


def _outline(text: str, budget: Budget) -> str | None:
    if not _first_sign(text):
        return text
    parser = Parser(text, budget)
    try:
        check_size(text)
        parser.program()
        return _shown(text, _cuts(parser, budget, Hidden()), 0, len(text))
    except (AnalysisError, RecursionError):
        return None


def _label(parser: Parser, budget: Budget, hidden: Hidden, expanded: frozenset[str]) -> None:
    """`expanded` is what an outer command has hidden, and may have put into this text."""
    cuts = _cuts(parser, budget, hidden) if _first_sign(parser.text) else []
    for node, start, end, _ in parser.stages:
        if isinstance(node, Simple | Redirected):
            node.text = excerpt(_shown(parser.text, cuts, start, end, 4 * MAX_PART_CHARS))
            if expanded:
                node.text = _PIECE.sub(lambda piece: _GAP if piece[0] in expanded else piece[0], node.text)
    for _, _, inner in parser.nested:
        _label(inner, budget, hidden, expanded)


def _shown(text: str, cuts: Sequence[_Cut], start: int, end: int, enough: int = 1 << 30) -> str:
    """A stretch of the text with the cuts that begin inside it. It may stop once it has `enough` characters."""
    pieces = []
    for index in range(bisect_left(cuts, (start,)), len(cuts)):
        cut = cuts[index]
        if cut.start >= end or cut.start - start > enough:
            break
        if cut.start >= start:  # otherwise it lies inside the one before
            pieces += [text[start : cut.start], cut.replacement]
            enough -= cut.start - start + 1
            start = cut.end
    return "".join([*pieces, text[start : min(end, start + max(enough, 0))]])


def _cuts(parser: Parser, budget: Budget, hidden: Hidden) -> list[_Cut]:
    cuts, printed = list[_Cut](), []
    for node, *_ in parser.stages:
        if isinstance(node, Simple):
            texts = [_text(word) for word in node.words]
            at = next((at for at, name in enumerate(_names(texts)) if name in _PRINTERS), len(texts))
            printed += node.words[at + 1 :]
            cuts += _arguments(node.words, texts, budget)
    for start, end, inner in parser.nested:
        if start < end and (found := _cuts(inner, budget, hidden)):
            cuts.append(_Cut(start, end, _shown(inner.text, found, 0, len(inner.text))))
    streamed = [_Cut(start, end) for start, end in parser.inputs if start < end]
    if printed:
        # What a command prints is kept if that command, one around it, or a later one in its pipeline keeps it.
        kept = [(stage.pipeline, stage.end) for stage in parser.stages if _keeps(stage.node)]
        streamed += _within(parser.text, printed, kept)
    if values := list(carriers.values(parser)):
        cuts += _carried(parser.text, values, _carrying(parser, cuts, streamed), printed, hidden)
    hidden.anything |= bool(cuts or streamed)
    return _ordered(cuts + streamed)


def _carrying(parser: Parser, given: list[_Cut], streamed: list[_Cut]) -> set[str]:
    """The variables used in a cut. A word that is only noted in a file, and is an argument too, is no content."""
    text = parser.text
    surely, maybe = (carriers.lost(text, _shown(text, _ordered(cuts), 0, len(text))) for cuts in (given, streamed))
    if maybe and not any(_stores(stage.node) for stage in parser.stages):
        maybe -= carriers.arguments(parser)
    return surely | maybe


def _ordered(cuts: list[_Cut]) -> list[_Cut]:
    return sorted(cuts, key=lambda cut: (cut.start, -cut.end, cut.replacement != _GAP))


def _within(text: str, words: list[Word], spans: list[tuple[int, int]]) -> list[_Cut]:
    """Cuts for those of the words that lie in one of the spans."""
    spans = sorted(spans)
    reach = [0, *accumulate((end for _, end in spans), max)]
    inside = (word for word in words if reach[bisect_right(spans, (word.start, 1 << 30))] >= word.end)
    return _joined(text, sorted(_Cut(word.start, word.end) for word in inside))


def _carried(
    text: str, values: list[carriers.Value], carrying: set[str], printed: list[Word], hidden: Hidden
) -> list[_Cut]:
    """The values that reach a cut or a secret's place through a variable, and those that read like a file."""
    names = carrying | carriers.secret(text, {one.name for one in values})
    feeding = carriers.feeding(text, values, names)
    # Redaction takes these out where they are assigned, and would not know them anywhere else.
    secrets = [one for one in values if redact(setting := f"{one.name}={one.literal}") != setting]
    hidden.anything |= bool(secrets)
    hidden.pieces.update(piece for one in (*feeding, *secrets) for piece in _PIECE.findall(one.literal))
    texts = (one for one in values if one.assigned and _is_text(one.literal.strip()))
    found = [_Cut(one.start, one.end) for one in (*feeding, *texts) if one.literal.strip()]
    return found + _within(text, printed, [(one.start, one.end) for one in feeding])


def _is_text(value: str) -> bool:
    return "\n" in value or (len(value) > MAX_SCRIPT_CHARS and not _PATHS.fullmatch(value))


def _joined(text: str, cuts: list[_Cut]) -> list[_Cut]:
    """One cut for each run of neighbouring words."""
    joined: list[_Cut] = []
    for cut in cuts:
        if joined and text[joined[-1].end : cut.start] == " ":
            joined[-1] = _Cut(joined[-1].start, cut.end)
        else:
            joined.append(cut)
    return joined


def _arguments(words: list[Word], texts: list[str], budget: Budget) -> Iterator[_Cut]:
    """The arguments that are contents or long scripts, and those that are command lines which carry some."""
    values: set[str] = set()
    if any(len(text) > MAX_SCRIPT_CHARS for text in texts) or _signs().search(" ".join(_names(texts))):
        for arguments, is_shell in _readings(texts):
            values.update(
                value
                for use, value in arguments.given()
                if use is Use.CONTENT or (use is Use.CODE and not is_shell and len(value) > MAX_SCRIPT_CHARS)
            )
    for word, text in zip(words[1:], texts[1:], strict=True):
        # A value is the whole word, or is attached to its option.
        starts = (0, text.find("=") + 1, 2, 3, 4) if text.startswith("-") else (0,)
        start = next((start for start in starts if text[start:] in values), None) if values else None
        if start is not None:
            yield _Cut(word.start, word.end, text[:start] + _GAP)
        elif " " in text and _first_sign(text):
            with budget.nesting:
                shown = _outline(text, budget) or (_opening(text) if _signs().search(text) else text)
            if shown != text:
                yield _Cut(word.start, word.end, shlex.quote(shown))


def _keeps(node: Node) -> bool:
    """Whether a command puts what it prints, or what it is fed, into a file or a store of secrets."""
    return (isinstance(node, Simple | Redirected) and any(map(_to_file, node.redirects))) or _stores(node)


def _stores(node: Node) -> bool:
    texts = [_text(word) for word in node.words] if isinstance(node, Simple) else []
    return "--password-stdin" in texts or any(arguments.keeps_input for arguments, _ in _readings(texts))


def _to_file(redirect: Redirect) -> bool:
    if redirect.operator[0] == "<" or redirect.descriptor not in {"", "1"}:
        return False
    return not _NO_FILE.fullmatch(_text(Word(redirect.target, 0, 0)))


def _readings(texts: list[str]) -> Iterator[tuple[Arguments, bool]]:
    """The arguments of each known program among the words, since any may be a wrapped one, and if it is a shell."""
    catalog = Catalog.shipped()
    for at, name in enumerate(_names(texts)):
        program = catalog.program(name)
        if program.name:
            yield program.read(texts[at + 1 :], ()), program.entry.language == "shell"


def _names(texts: list[str]) -> list[str]:
    return [text.rpartition("/")[2] if len(text) < MAX_PART_CHARS else "" for text in texts[:MAX_WRAPPER_WORDS]]


def _text(word: Word) -> str:
    return "".join(map(_written, word.parts))


def _written(part: Part) -> str:
    if isinstance(part, Parameter):
        return f"${{{part.name}}}"
    return part.text if isinstance(part, Text) else _GAP
