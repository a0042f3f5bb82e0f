"""A map's plan: tasks, decisions and checkpoints."""
