"""Ariadne's maps, plans and runs: in DSH logs, and in its execution JSON."""
