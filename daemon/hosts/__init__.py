"""Reading the hosts' logs: a kit that all readers share, and a folder for each host."""
