"""The sample data of `aura demo`. `cli/commands/demo.py` lists the `fill` functions to run."""
