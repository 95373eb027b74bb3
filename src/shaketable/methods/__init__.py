"""Private. One folder a method."""
