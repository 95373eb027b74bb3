"""Private. Fault campaigns: break the system under load."""
