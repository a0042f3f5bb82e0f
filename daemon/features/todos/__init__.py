"""Inline markers, and the todo list that they and the hosts' own tools keep."""
