"""The daemon: ledgers, the features built on them, and the server."""
