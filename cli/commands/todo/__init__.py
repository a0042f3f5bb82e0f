"""Agents' todos, and the inline markers that change them."""
