"""Faults under load, against real servers. See docs/faults.md."""
