"""Signed memory and taste travel between machines through a Git remote."""
