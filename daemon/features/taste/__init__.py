"""Taste and its cards: their state machine, projection and queries."""
