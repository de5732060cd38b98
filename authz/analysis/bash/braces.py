"""Brace expansion: `a{b,c}` and `{1..3}`."""

import re
from itertools import pairwise

from authz.analysis.bash.syntax import Part, Parts, Text
from authz.analysis.limits import Budget

_PUNCTUATION = re.compile(r"([{},])")
_RANGE = re.compile(r"(?:(-?\d{1,18})\.\.(-?\d{1,18})|([A-Za-z])\.\.([A-Za-z]))(?:\.\.-?(\d{1,18}))?", re.ASCII)


def expand_braces(parts: Parts, budget: Budget) -> list[Parts]:
    atoms: list[Part] = []
    for part in parts:
        if isinstance(part, Text) and not part.quoted:
            budget.characters.spend(16 * len(part.text))
            atoms += [Text(piece, quoted=False) for piece in _PUNCTUATION.split(part.text) if piece]
        else:
            atoms.append(part)
    done = []
    pending = [tuple(atoms)]
    while pending:
        word = pending.pop()
        budget.paths.spend(1 + len(word) // 8)
        choices = _expand_one(word, budget)
        pending += reversed(choices)
        if not choices:
            done.append(word)
    return done


def _bare(part: Part) -> str:
    return part.text if isinstance(part, Text) and not part.quoted else ""


def _expand_one(word: Parts, budget: Budget) -> list[Parts]:
    """The words that the first pair of braces with a comma or a range in it gives."""
    opened: list[list[int]] = []
    first: list[int] | None = None
    for position, part in enumerate(word):
        text = _bare(part)
        if text == "{":
            opened.append([position])
        elif text == "," and opened:
            opened[-1].append(position)
        elif text == "}" and opened:
            cuts = [*opened.pop(), position]
            expands = len(cuts) > 2 or (position == cuts[0] + 2 and _RANGE.fullmatch(_bare(word[position - 1])))
            if expands and (first is None or cuts[0] < first[0]):
                first = cuts
    if first is None:
        return []
    if len(first) == 2 and (limits := _RANGE.fullmatch(_bare(word[first[0] + 1]))):
        choices: list[Parts] = [(Text(text, quoted=False),) for text in _range(limits, budget)]
    else:
        choices = [word[start + 1 : end] for start, end in pairwise(first)]
    budget.characters.spend(len(choices) * len(word))
    return [word[: first[0]] + choice + word[first[-1] + 1 :] for choice in choices]


def _range(limits: re.Match[str], budget: Budget) -> list[str]:
    start, end = (int(limits[1]), int(limits[2])) if limits[1] else (ord(limits[3]), ord(limits[4]))
    direction = 1 if start <= end else -1
    numbers = range(start, end + direction, direction * (int(limits[5] or 1) or 1))
    budget.paths.spend(len(numbers))
    if not limits[1]:
        return [chr(number) for number in numbers]
    padded = any(re.match(r"-?0\d", limit) for limit in limits.group(1, 2))
    return [str(number).zfill(max(len(limits[1]), len(limits[2])) if padded else 0) for number in numbers]
