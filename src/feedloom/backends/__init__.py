"""One folder per technology. A driver is imported nowhere else."""
