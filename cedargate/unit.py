"""A systemd user unit. It keeps to directives that systemd 249 knows.

It has none of systemd's own confinement: in a user unit that takes a user namespace, inside which the daemon could not
set up the sandbox.
"""

import json
import sys
from collections.abc import Mapping, Sequence

_TEMPLATE = """\
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
{lines}
Restart=always
RestartSec=2
UMask=0077

[Install]
WantedBy=default.target
"""


def unit_text(arguments: Sequence[str], environment: Mapping[str, str]) -> str:
    """`arguments` are those of `serve`."""
    hub = any(word.partition("=")[0] == "--hub" for word in arguments)
    kept = (name for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME") if name in environment)
    lines = [f"Environment={_quoted(f'{name}={environment[name]}')}" for name in kept]
    # A hook may have started the daemon first.
    lines += [f"ExecStartPre={_command('stop')}"] * (not hub) + [f"ExecStart={_command('serve', *arguments)}"]
    return _TEMPLATE.format(description="Cedargate hub" if hub else "Cedargate", lines="\n".join(lines))


def _command(*words: str) -> str:
    return " ".join(_quoted(word).replace("$", "$$") for word in (sys.executable, "-I", "-m", "cedargate", *words))


def _quoted(word: str) -> str:
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")
