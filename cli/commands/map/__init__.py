"""Maps of ideas: explore, focus and decide."""
