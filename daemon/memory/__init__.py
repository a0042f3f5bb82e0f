"""Memory: its state machine, its projection and its queries."""
