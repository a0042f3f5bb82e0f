"""Memory: what agents propose, people sign and the next conversation starts from."""
