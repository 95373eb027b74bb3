"""Private. Running commands and finding processes."""
