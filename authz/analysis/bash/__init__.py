"""The shell language: its syntax, its expansions, and an interpreter that runs nothing."""
