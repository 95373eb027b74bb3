"""Private. The kinds of fault, as shell scripts that the target can run without us."""
