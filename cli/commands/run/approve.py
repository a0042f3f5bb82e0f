from aura.cli.maps import drive_command

command = drive_command("approve", "Approve the checkpoint at which the run waits.")
