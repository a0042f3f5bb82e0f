"""Citing recorded events as the evidence for a proposal."""
