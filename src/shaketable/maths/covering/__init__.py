"""Private. Covering arrays: few rows in which every combination of a few columns appears."""
