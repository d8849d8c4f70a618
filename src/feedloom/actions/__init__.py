"""Writes. Each commits its rows together with its events."""
