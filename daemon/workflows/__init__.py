"""Operation handlers, and whatever else spans features."""
