"""Finding candidates for memory in conversations and in instruction files."""
