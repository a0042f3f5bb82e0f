"""Each folder here is one whole feature, which its `feature` module declares."""
