"""The types of Aura's events, operations, replies and errors."""

VERSION = "0.1.0"
