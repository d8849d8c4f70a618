"""What `scripts/services` runs. Linux and the standard library only, so that it works before anything is installed."""
