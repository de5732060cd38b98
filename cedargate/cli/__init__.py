"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import atexit
import gc

# A command is mostly imports, which leave no garbage. Looking for it as they run, and at exit, takes a fifth longer.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
