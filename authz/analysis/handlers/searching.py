"""grep and its kind."""

from collections.abc import Sequence

from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.patterns import MAGIC, choices, sample, selector
from authz.analysis.values import Matched


def search_tree(call: Call, roots: Sequence[str], globs: Sequence[str], *, everything: bool = False) -> None:
    """Search below each root. Globs that pick files by name make it a read of those files."""
    include = [glob for glob in globs if not glob.startswith("!")]
    exclude = [glob[1:] for glob in globs if glob.startswith("!")]
    broad = not include or any(not glob.rpartition("/")[2].strip("*") or glob.endswith("*.*") for glob in include)
    select = None if broad and not everything else selector(include, exclude, call.findings.budget)
    for root in roots:
        call.search(root, select)
        for directory in filter(None, map(_directory, include)):
            call.read(f"{root}/{directory}")
        if select and not broad and call.is_directory(root):
            for name in filter(select, map(sample, choices(include, call.findings.budget))):
                call.read(f"{root}/{name}")


def _directory(glob: str) -> str:
    """The directory that a glob names outright: `.aws` for `.aws/*`."""
    return MAGIC.split(glob.removeprefix("**/").partition("{")[0])[0].rpartition("/")[0]


def grep(call: Call, arguments: Arguments) -> None:
    if arguments.has("--files", "--type-list"):
        return
    roots = arguments.operands if arguments.has("--regexp", "--file") else arguments.operands[1:]
    recursive = arguments.has("--recursive") or not (call.program.endswith("grep") or call.stdin)
    globs = arguments.values("--include", "--glob")
    globs += ["!" + glob for glob in arguments.values("--exclude", "--exclude-dir")]
    if recursive:  # `grep -r text *` is as broad as `grep -r text .`
        roots = list(
            dict.fromkeys("." if isinstance(root, Matched) and root.directory == "." else root for root in roots)
        )
    search_tree(call, roots or ["."] * recursive, globs)
