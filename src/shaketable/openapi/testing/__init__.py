"""The tests that need no description: edge cases, phases, races and walks."""
