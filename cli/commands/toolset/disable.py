from aura.cli.toolsets import switch_command

command = switch_command(False, "Keep agents from a toolset in this workspace.")
