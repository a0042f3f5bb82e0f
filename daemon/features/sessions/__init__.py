"""Recorded conversations: storing them, folding them for reading, and summarising them."""
