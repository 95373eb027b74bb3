"""Private. Arguments and terminal output."""
