"""A worker's own process: `python -IS held.py DESCRIPTOR PARENT PROGRAM...`.

It becomes the host only once the service has its process id, and it dies with its supervisor.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 3)[0])
    from enforcement.sandbox import kernel, launcher, process

    kernel.die_with_parent()
    word, parent = int(sys.argv[1]), int(sys.argv[2])
    if not os.read(word, 1) or os.getppid() != parent:
        sys.exit(process.NOT_STARTED)
    os.close(word)
    process.become_program(sys.argv[3:], launcher.given_environment())
