"""Connecting hosts, importing and following their logs, and answering their hooks."""
