"""Setting the hosts up for Aura, taking that back, and checking it."""
