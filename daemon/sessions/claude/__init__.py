"""The Claude Code transcript."""
