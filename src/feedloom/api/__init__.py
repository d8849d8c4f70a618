"""HTTP: routes translate requests into actions and reads, and hold no rules."""
