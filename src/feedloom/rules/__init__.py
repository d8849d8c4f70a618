"""Decisions, as functions that do no I/O."""
