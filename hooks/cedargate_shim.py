"""What a host spawns: `python -IS cedargate_shim.py STATE HOST SCOPE PHASE`. Short: it is compiled each time."""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 1)[0])
    try:
        __import__("carrier").main(*sys.argv[1:])
    except BaseException as error:  # noqa: BLE001 - a host would let the call run
        sys.stderr.write(
            f"Cedargate denied this call: its install is damaged ({error}). A human must install it again."
        )
    sys.exit(2)
