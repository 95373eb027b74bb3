"""Private. Pure functions of a history."""
