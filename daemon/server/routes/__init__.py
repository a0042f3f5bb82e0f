"""The routes that every feature shares: operations, pages and MCP."""
