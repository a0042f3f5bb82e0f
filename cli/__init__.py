"""The `aura` command and the Python client."""
