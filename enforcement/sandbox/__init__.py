"""The kernel sandbox. This file imports nothing: every command loads it."""
