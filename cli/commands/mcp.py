from aura.cli.lean_help import lean_command

command = lean_command("mcp", "Serve the agents' tools over MCP on stdin and stdout.")
