"""Verifying, rebuilding, pruning, backing up and restoring whole ledgers."""
