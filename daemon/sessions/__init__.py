"""Agents' session logs: readers, validation, folding and following."""
