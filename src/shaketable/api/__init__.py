"""Private. The functions behind the commands. Those in `shaketable.__all__` are public, by those names alone."""
