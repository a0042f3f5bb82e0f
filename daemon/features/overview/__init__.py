"""All of a person's projects together."""
