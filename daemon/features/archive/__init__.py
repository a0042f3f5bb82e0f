"""Recording notes, and listing and showing events of any type."""
