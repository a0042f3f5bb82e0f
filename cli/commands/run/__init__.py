"""Runs of a plan, which you drive node by node."""
