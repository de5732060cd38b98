"""Code for the programs that an entry alone cannot describe, by the name of their entry."""

from collections.abc import Callable, Sequence

from authz.analysis.arguments import Arguments
from authz.analysis.call import Call
from authz.analysis.handlers import archives, builtins, copying, editing, finding, git, printing, searching, tools

OWN_SYNTAX: dict[str, Callable[[Call], None]] = {
    "alias": builtins.alias,
    "apply_patch": editing.apply_patch_tool,
    "break": builtins.jump,
    "cd": builtins.cd,
    "command": builtins.command,
    "dd": copying.dd,
    "declare": builtins.declare,
    "echo": printing.echo,
    "eval": builtins.eval_,
    "exit": builtins.exit_,
    "find": finding.find,
    "let": builtins.forget,
    "popd": builtins.popd,
    "printf": printing.printf,
    "pushd": builtins.pushd,
    "pwd": printing.pwd,
    "read": builtins.read,
    "set": builtins.set_,
    "shift": builtins.shift,
    "shopt": builtins.shopt,
    "source": builtins.source,
    "trap": builtins.trap,
    "unset": builtins.unset,
}
"""These read their own words, which are not options and operands."""

RESPELL: dict[str, Callable[[Sequence[str]], Sequence[str]]] = {
    "chmod": copying.respell_mode,
    "jq": tools.respell_jq,
    "perl": editing.in_place("0-9alnpsw"),
    "ruby": editing.in_place("alnpw"),
    "sed": editing.in_place("nrEsuz"),
    "sh": tools.respell_shell,
    "tar": archives.respell_tar,
    "zip": archives.respell_zip,
}
"""These put an irregular command line into the regular form."""

AFTER_ENTRY: dict[str, Callable[[Call, Arguments], None]] = {
    "awk": editing.awk,
    "basename": printing.path_part,
    "cat": printing.cat,
    "cedargate": tools.cedargate,
    "cp": copying.cp,
    "curl": tools.curl,
    "date": printing.date,
    "docker": tools.container,
    "fd": finding.fd,
    "git": git.git,
    "grep": searching.grep,
    "gzip": archives.compress,
    "install": copying.install,
    "ln": copying.ln,
    "ls": printing.ls,
    "mkdir": copying.mkdir,
    "mktemp": printing.mktemp,
    "mv": copying.mv,
    "npm": tools.package_runner,
    "parallel": finding.parallel,
    "patch": editing.patch,
    "perl": editing.edit_in_place,
    "rg": searching.grep,
    "rsync": copying.transfer,
    "ruby": editing.edit_in_place,
    "scp": copying.transfer,
    "sed": editing.sed,
    "seq": printing.seq,
    "tar": archives.tar,
    "tee": printing.tee,
    "unzip": archives.unzip,
    "wget": tools.wget,
    "which": printing.which,
    "whoami": printing.whoami,
    "xargs": finding.xargs,
    "zip": archives.zip_,
}
"""These add to what the entry found. A dry run skips them."""
