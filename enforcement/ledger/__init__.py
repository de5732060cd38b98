"""The change ledger: what allowed calls really changed, and how to undo it. It never grants anything."""
