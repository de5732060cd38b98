"""Git among protected files: it changes them under a decision, or is refused before it changes anything."""
