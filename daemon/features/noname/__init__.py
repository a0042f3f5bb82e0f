"""Importing a database of NoName, the memory plugin for DSH."""
