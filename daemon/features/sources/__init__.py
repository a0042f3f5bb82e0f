"""Passages of official documentation, found through a registry and kept as evidence."""
