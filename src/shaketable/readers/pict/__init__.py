"""Private. PICT models."""
