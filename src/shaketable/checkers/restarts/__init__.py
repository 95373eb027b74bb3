"""Reports the restarts, replacements and kills for memory of containers and pods."""
