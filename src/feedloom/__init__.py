"""Feedloom: a self-hosted news feed service."""

__version__ = "0.1.0"
