"""Groups failures by cause, and writes their scripts and reports."""
