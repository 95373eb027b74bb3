"""Private. Model-based walks."""
