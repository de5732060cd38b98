"""The authorization service and its client.

This file imports nothing: the hook shim loads `authz.autostart` from an interpreter without site packages.
"""
