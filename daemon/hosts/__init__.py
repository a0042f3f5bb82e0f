"""Following the logs of connected hosts."""
