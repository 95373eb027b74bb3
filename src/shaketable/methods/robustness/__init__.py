"""Private. State-based robustness tests."""
