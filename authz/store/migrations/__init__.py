"""Alembic revisions. A released one never changes."""
