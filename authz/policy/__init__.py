"""The part that decides. It takes policy text, facts and the time as arguments, and does no I/O."""
