"""Private. Stress by feedback."""
