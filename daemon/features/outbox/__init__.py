"""Messages for conversations: queued, handed over, and confirmed by the host's log."""
