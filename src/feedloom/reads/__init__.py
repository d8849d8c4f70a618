"""Queries. Nothing here writes to the store."""
