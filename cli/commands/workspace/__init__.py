"""List workspaces, or link a moved one to its ledger."""
