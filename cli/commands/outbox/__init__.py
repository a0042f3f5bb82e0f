"""Messages that wait for a conversation."""
