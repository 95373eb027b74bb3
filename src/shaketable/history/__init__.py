"""Private. Events and the run folder."""
