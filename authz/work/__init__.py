"""Supervised work: the facts that the service keeps about it, and the commands that change them."""
