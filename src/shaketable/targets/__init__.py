"""Private. Ready descriptions of systems."""
