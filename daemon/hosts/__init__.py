"""Reading hosts' logs and editing their settings: shared code, and a folder for each host."""
