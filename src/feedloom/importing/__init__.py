"""Bulk loading from files."""
