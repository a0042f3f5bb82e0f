from aura.cli.lean_help import lean_command

command = lean_command("hook", "Answer a host's hook, given on stdin. `aura connect` installs it.")
