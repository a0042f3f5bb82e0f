"""Runs: carrying out a confirmed plan, one step at a time."""
