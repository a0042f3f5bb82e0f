"""Check, replay and import the logs of DSH, Claude Code and Codex."""
