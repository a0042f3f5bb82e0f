"""Start, stop and inspect the daemon."""
