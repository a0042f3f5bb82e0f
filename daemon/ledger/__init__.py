"""The hash chain and its storage. Nothing here knows a feature."""
