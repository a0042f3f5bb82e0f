"""What every feature stands on: calls, workspaces, settings, pages, the inbox and the package."""
