"""Has the person's own agent read their words, and propose what should last."""
