from aura.cli.maps import drive_command

command = drive_command("reset", "Take the running node back, so that it can be begun again.")
