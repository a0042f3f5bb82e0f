"""Comparing texts by meaning, with an optional model that runs on this machine."""
