"""The conversations behind a commit or a line of code."""
