"""The types of Aura's events, operations, replies and errors."""

VERSION = "0.2.0"
