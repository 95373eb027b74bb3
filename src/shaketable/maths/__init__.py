"""Private. Numerical tools that know nothing of the rest."""
