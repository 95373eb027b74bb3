"""Private. TET suites, and plain folders of scripts."""
