from aura.cli.maps import drive_command

command = drive_command("cancel", "End a run. Nothing that was done is rolled back.")
