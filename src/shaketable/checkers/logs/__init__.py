"""Keeps the lines that services log around each fault. `sources.py` reads them, and `watch.py` records them."""
