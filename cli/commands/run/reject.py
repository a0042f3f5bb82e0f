from aura.cli.maps import drive_command

command = drive_command("reject", "Reject the checkpoint at which the run waits.")
