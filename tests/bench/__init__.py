"""Benchmarks. Each module with a `run(folder)` is one, and prints its own rows."""
