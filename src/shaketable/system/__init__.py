"""Private. The description of a system and of a campaign against it."""
