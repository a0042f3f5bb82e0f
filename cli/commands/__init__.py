"""One module for each `aura` command, imported only when that command runs."""
