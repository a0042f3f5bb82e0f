"""Signed memory and the review pages as files that can be passed on."""
