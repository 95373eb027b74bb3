"""Private. The kinds of meter. One that cannot read gives None, never zero."""
