"""Replaces the leading words of simple commands, and leaves every other character as it was."""

from collections.abc import Sequence

from authz.analysis.bash.parser import Parser
from authz.analysis.bash.syntax import Simple
from authz.analysis.limits import AnalysisError, Budget, check_size


def rewrite(command: str, rules: Sequence[tuple[Sequence[str], str]]) -> tuple[str, list[int]]:
    """Apply to each simple command the first rule whose words it begins with.

    Returns the new text and the indexes of the rules used. Text that cannot be parsed comes back unchanged.
    """
    if not rules:
        return command, []
    parser = Parser(command, Budget())
    try:
        check_size(command)
        parser.program()
    except (AnalysisError, RecursionError):
        return command, []
    edits: list[tuple[int, int, str]] = []
    used = set()
    for simple in (stage.node for stage in parser.stages if isinstance(stage.node, Simple)):
        for index, (leading, replacement) in enumerate(rules):
            words = simple.words[: len(leading)]
            if words and [word.literal for word in words] == list(leading):
                used.add(index)
                edits.append((words[0].start, words[0].end, replacement))
                # A redirect may stand between two of the words, so each goes by itself.
                edits += [(len(command[: word.start].rstrip(" \t")), word.end, "") for word in words[1:]]
                break
    pieces, copied = [], 0
    for start, end, text in sorted(edits):
        pieces += [command[copied:start], text]
        copied = end
    return "".join([*pieces, command[copied:]]), sorted(used)
