"""Get evidence from official documentation."""
