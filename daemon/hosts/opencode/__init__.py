"""OpenCode, which keeps all of its conversations in one SQLite database."""
