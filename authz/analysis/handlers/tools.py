"""Shells, jq, downloaders, package runners, container runtimes and Cedargate itself."""

import os
import re
from collections.abc import Sequence

from authz.access import UNKNOWN, Effect
from authz.analysis import running
from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.entry import Use
from authz.analysis.values import DOWNLOADED

_READ_ONLY = re.compile(r"|(?:check|status|doctor|capabilities|approvals|policy (?:validate|test|explain))(?: .*)?")
_REQUESTS = re.compile(
    r"lease list|lock (?:acquire|release|list)|budget (?:report|borrow|list)"
    r"|task (?:propose|board|show|gates|submit|report|review|attempt|verify|integrate|cancel|debts)"
    r"|knowledge (?:submit|confirm|activate|reject|list)"
)


def respell_shell(words: Sequence[str]) -> Sequence[str]:
    """A shell's `-c` and `-s` are flags that say what its first operand is. Put `-c` next to its text."""
    options: list[str] = []
    letters, at = "", 0
    while at < len(words) and words[at].startswith(("-", "+")):
        word = words[at]
        at += 1
        if word in {"-", "--"}:
            break
        letters += "" if word.startswith("--") else word
        options += [word] if word.startswith("--") else ["-" + letter for letter in word[1:] if letter not in "coO"]
        at += word in {"--rcfile", "--init-file"} or (not word.startswith("--") and "o" in word.lower())
    if "c" in letters:
        return [*options, "-c", *words[at : at + 1], "--", *words[at + 1 :]]
    return options if "s" in letters else [*options, "--", *words[at:]]


def respell_jq(words: Sequence[str]) -> Sequence[str]:
    """Drop the name from `--arg NAME VALUE` and its kin, so that the option has one value."""
    named = {"--arg", "--argjson", "--slurpfile", "--rawfile"}
    return [word for before, word in zip(["", *words], words, strict=False) if before not in named]


def _save(call: Call, directory: str | None, name: str) -> None:
    call.write(f"{directory}/{name}" if directory and not name.startswith("/") else name, text=DOWNLOADED)


def _remote_name(address: str) -> str:
    return re.sub(r"[?#].*", "", address).rpartition("/")[2] or "index.html"


def curl(call: Call, arguments: Arguments) -> None:
    names = arguments.values("--output")
    if arguments.has("--remote-name"):
        names += map(_remote_name, arguments.operands + arguments.values("--url"))
    for name in names:
        _save(call, arguments.value("--output-dir"), name)


def wget(call: Call, arguments: Arguments) -> None:
    if name := arguments.value("--output-document"):
        _save(call, None, name)
    else:
        for address in arguments.operands:
            _save(call, arguments.value("--directory-prefix"), _remote_name(address))


def container(call: Call, arguments: Arguments) -> None:
    """A container can read and change whatever is mounted in it. Lending it a socket or a login is a privilege."""
    sources = [volume.partition(":")[0] for volume in arguments.values("--volume") if ":" in volume]
    for mount in arguments.values("--mount"):
        sources += re.findall(r"(?:^|,)(?:source|src)=([^,]*)", mount)
    for source in sources:
        if source.endswith(".sock") or _is_home_setting(call, source):
            call.effects.add(Effect.PRIVILEGED_CONTAINER)
        elif not re.fullmatch(r"\w[\w.-]*", source):  # that would be a named volume
            call.edit(source)
    if call.subcommand.endswith("cp") and len(arguments.operands) == 2:
        source, target = arguments.operands
        if ":" in target:
            call.read(source, tree=True)
        else:
            call.write(target)


def _is_home_setting(call: Call, word: str) -> bool:
    """Whether a path is in one of home's dot files, where logins are kept, and the work is not."""
    home = call.findings.scene.env.get("HOME", UNKNOWN)
    found = re.match(rf"{re.escape(home)}/\.[^/]+/", os.path.normpath(call.path(word)) + "/")
    return found is not None and not f"{call.findings.scene.cwd}/".startswith(found[0])


def package_runner(call: Call, arguments: Arguments) -> None:
    """`yarn prisma ...`: all but npm run a dependency's program by its name alone."""
    words = [*arguments.subcommand, *arguments.operands]
    name = "".join(words[words[:1] == ["run"] :][:1])
    program = call.findings.scene.catalog.program(name)
    acts = program.has_effects or program.entry.effects or Use.DELETE_TREE in program.entry.operands
    if acts and call.program != "npm" and not arguments.rest:
        running.run_command(call, call.words[call.words.index(name, 1) :])


def cedargate(call: Call, arguments: Arguments) -> None:
    words = [*arguments.subcommand, *arguments.operands]
    command = " ".join(words[:2]).replace("\n", " ")
    if not arguments.ask_for_help(call.words[1:]) and not _READ_ONLY.fullmatch(command):
        call.effects.add(Effect.REQUEST if _REQUESTS.fullmatch(command) else Effect.GOVERN)
