"""Enforcement points: they act on decisions and hold no rules."""
