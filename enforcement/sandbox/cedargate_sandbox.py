"""The one script of the sandbox: `python -IS cedargate_sandbox.py ROLE ...`. Short: it is compiled each time."""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 3)[0])
    module = {"keep": "keeper", "stand-in": "stand_in"}.get(sys.argv[1], "launcher")
    __import__(f"enforcement.sandbox.{module}", fromlist=["main"]).main(*sys.argv[1:])
