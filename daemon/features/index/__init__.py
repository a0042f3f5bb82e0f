"""The word index over events, which search, evidence and memory all use."""
