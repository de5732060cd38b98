"""A git command line, and questions to the repository that it is about. All of this runs inside the sandbox."""

import os
import subprocess

from enforcement.sandbox.launcher import given_environment

_GLOBAL_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--super-prefix", "--config-env"}

# Options whose value is the next word, where that word could be taken for a commit or a path.
_WITH_VALUE = {
    "checkout": "-b -B --orphan",
    "switch": "-c -C --create --force-create --orphan",
    "restore": "-s --source",
    "merge": "-m -F -s -X --message --file --strategy --strategy-option --into-name",
    "pull": "-s -X -j -o --strategy --strategy-option --depth --deepen --upload-pack",
    "rebase": "-s -X -x --strategy --strategy-option --exec --onto",
    "cherry-pick": "-m -X --mainline --strategy --strategy-option",
    "revert": "-m -X --mainline --strategy --strategy-option",
    **dict.fromkeys(["am", "apply"], "-p -C --directory --exclude --include --whitespace --patch-format"),
    "stash": "-m --message",
    "config": "-f -t --file --type --default",
}


class Command:
    def __init__(self, arguments: list[str]) -> None:
        position = 0
        while position < len(arguments) and arguments[position].startswith("-"):
            position += 2 if arguments[position] in _GLOBAL_WITH_VALUE else 1
        self.leading, self.rest = arguments[:position], arguments[position + 1 :]
        self.name = "".join(arguments[position : position + 1])
        self.options: dict[str, str] = {}
        self.operands: list[str] = []
        self.paths: list[str] = []
        valued, words = _WITH_VALUE.get(self.name, "").split(), iter(self.rest)
        for word in words:
            if word == "--":
                self.paths = list(words)
            elif word.startswith("--"):
                option, given, value = word.partition("=")
                self.options[option] = next(words, "") if option in valued and not given else value
            elif word.startswith("-") and word != "-":
                for end, letter in enumerate(word[1:], 2):
                    takes = f"-{letter}" in valued
                    self.options[f"-{letter}"] = (word[end:] or next(words, "")) if takes else ""
                    if takes:
                        break
            else:
                self.operands.append(word)

    def has(self, *options: str) -> bool:
        return not self.options.keys().isdisjoint(options)

    def value(self, *options: str) -> str:
        return next((self.options[option] for option in options if option in self.options), "")


class Repository:
    def __init__(self, git: str, leading: list[str]) -> None:
        self.git, self._environment = [git, *leading], given_environment()
        asked = ["--path-format=absolute", "--git-common-dir", "--git-dir", "--show-toplevel"]
        self.common_dir, self.git_dir, self.top = [*self.text("rev-parse", *asked).split("\n"), "", ""][:3]

    def output(self, *arguments: str, given: str = "") -> bytes:
        """Of a question that fails, whatever it printed before."""
        done = subprocess.run(
            [*self.git, *arguments], input=os.fsencode(given), capture_output=True, env=self._environment, check=False
        )
        return done.stdout

    def text(self, *arguments: str, given: str = "") -> str:
        return os.fsdecode(self.output(*arguments, given=given)).removesuffix("\n")

    def names(self, subcommand: str, *arguments: str) -> set[str]:
        """The absolute paths that a subcommand lists from the top of the tree."""
        return {f"{self.top}/{name}" for name in self.text(subcommand, "-z", *arguments).split("\0") if name}

    def exactly(self, paths: "list[str] | set[str]") -> list[str]:
        return [f":(top,literal){self.relative(path)}" for path in paths]

    def relative(self, path: str) -> str:
        return path[len(self.top) + 1 :]

    def resolve(self, word: str) -> str:
        """The object that a word names, or nothing."""
        word = "@{-1}" if word == "-" else word
        return self.text("rev-parse", "--quiet", "--verify", "--end-of-options", word) if word else ""

    def state(self, name: str) -> str:
        """One of the files in which git keeps track of an unfinished operation."""
        try:
            with open(f"{self.git_dir}/{name}", encoding="utf-8", errors="surrogateescape") as file:
                return file.read().strip()
        except OSError:
            return ""

    def enabled(self, key: str) -> bool:
        return self.text("config", key).lower() not in {"", "false", "no", "off", "0"}
