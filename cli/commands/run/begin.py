from aura.cli.maps import drive_command

command = drive_command(
    "begin", "Send the current node's prompt to an agent. A failed node is tried again."
)
