"""Erasing events, and every copy of a text."""
