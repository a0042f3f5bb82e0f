"""Tools with which an agent reads and edits files."""
