from aura.cli.maps import drive_command

command = drive_command("retry", "Make a blocked run ready again, at its node or an earlier one.")
