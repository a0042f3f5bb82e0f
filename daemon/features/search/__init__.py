"""Search for people and agents, on top of the word index."""
