"""Bring in a ledger, an instructions file or a NoName database."""
