"""The accesses of each kind of tool call. None of these raises: what cannot be analysed is reported as such."""

import re
from collections.abc import Callable, Iterable

from authz.access import UNKNOWN, Access, Action
from authz.analysis import running
from authz.analysis.bash.interpreter import Interpreter
from authz.analysis.bash.state import State
from authz.analysis.call import URL, Call
from authz.analysis.entry import Language
from authz.analysis.findings import Findings
from authz.analysis.handlers.searching import search_tree
from authz.analysis.limits import MAX_NESTING, AnalysisError, check_size
from authz.analysis.outline import MAX_PART_CHARS, excerpt, outline
from authz.analysis.patches import apply_patch
from authz.analysis.scene import Scene, user_name

_URLS = re.compile(rf"(?:{URL.pattern}|\bfile:/)[^\s<>\"'`]+", re.IGNORECASE)
_LANGUAGE_NAMES: dict[str, Language] = {
    "shell": "shell",
    "py": "python",
    "javascript": "javascript",
    "js": "javascript",
    "typescript": "javascript",
    "ts": "javascript",
    "sql": "sql",
}


def shell(command: str, scene: Scene) -> list[Access]:
    """The accesses of a bash command line."""
    return _analyse(command, scene, lambda call: call.shell.run_text(command, call.state, None))


def code(language: str, source: str, scene: Scene) -> list[Access]:
    """The accesses of a snippet that a host runs itself, such as a notebook cell."""

    def run(call: Call) -> None:
        call.program = name = language.lower()
        known = _LANGUAGE_NAMES.get(name) or scene.catalog.program(name).entry.language
        if known:
            running.run_code(call, known, source)
        else:
            running.mark_undetermined(call, "")
        call.findings.accesses.insert(0, Access(Action.EXEC, call.command(), call.part))

    return _analyse(source, scene, run, part=language)


def patch(text: str, scene: Scene) -> list[Access]:
    """The accesses of a unified diff, or of a patch in the format of Codex or Hermes."""

    def run(call: Call) -> None:
        apply_patch(call, text)
        if not call.findings.accesses:
            raise AnalysisError("the patch names no file")

    return _analyse(text, scene, run, subject="a patch")


def url(text: str, scene: Scene) -> list[Access]:
    """The accesses of fetching a URL, or every URL in some prose."""

    def run(call: Call) -> None:
        words = text.split()
        if len(words) == 1:
            call.fetch(words[0], "https")
        for address in _URLS.findall(text):
            call.fetch(address.rstrip(".,;:!?)]"))

    return _analyse(text, scene, run)


def mentions(strings: Iterable[str], scene: Scene) -> list[Access]:
    """The accesses of a tool that is not known: whatever looks like a path is read, and a URL is fetched."""

    def run(call: Call) -> None:
        for text in strings:
            call.mention(text.replace(UNKNOWN, ""))

    return _analyse("", scene, run)


def search(path: str, globs: Iterable[str], scene: Scene, *, everything: bool = False) -> list[Access]:
    """The accesses of a search below a path, in the files that the globs select. `!` before a glob excludes.

    With `everything`, even a broad search reads each file, for a host that cannot mask its hits.
    """

    def run(call: Call) -> None:
        search_tree(call, [call.at_home(path) or "."], list(globs), everything=everything)

    return _analyse(path, scene, run)


def _analyse(text: str, scene: Scene, run: Callable[[Call], object], part: str = "", subject: str = "") -> list[Access]:
    """`subject` is what to call text that cannot be analysed, where none of it may be quoted."""
    findings = Findings(scene)
    variables = {name: (value,) for name, value in {"PWD": scene.cwd, "USER": user_name(), **scene.env}.items()}
    state = State(scene.cwd, variables, frozenset(scene.env))
    note = ""
    try:
        check_size(text)
        if UNKNOWN in text:
            note = "it holds a NUL character"
        else:
            run(Call(Interpreter(findings), (), state, None, part))
    except AnalysisError as error:
        note = str(error)
    except RecursionError:
        note = f"it nests more than {MAX_NESTING} deep"
    except Exception as error:  # noqa: BLE001 - a fault of ours must not let the call through
        note = f"the analysis failed with {type(error).__name__}"
    if note:
        findings.give_up(part or subject or excerpt(outline(text[: 4 * MAX_PART_CHARS])), note)
    hidden = findings.hidden
    return list(dict.fromkeys(map(hidden.marked, findings.accesses) if hidden.anything else findings.accesses))
