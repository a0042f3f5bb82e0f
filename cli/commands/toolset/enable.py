from aura.cli.toolsets import switch_command

command = switch_command(True, "Let agents use a toolset in this workspace.")
