"""Private. OpenStack, described once for every method."""
