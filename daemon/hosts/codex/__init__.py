"""The Codex rollout, in its flat, envelope and paginated generations."""
