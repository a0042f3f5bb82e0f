"""Maps of ideas, the plans that are written from them, and the runs of those plans."""
