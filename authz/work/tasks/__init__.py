"""Tasks: approved scope, holds, evidence and the way to `verified`."""
