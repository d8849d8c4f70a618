"""What actions, reads and consumers stand on: the ports, put together with the caches and the clock."""
