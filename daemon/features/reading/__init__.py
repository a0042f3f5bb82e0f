"""Reading past conversations, and handing one over to the next agent."""
