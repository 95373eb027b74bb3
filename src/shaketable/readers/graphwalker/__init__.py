"""Private. GraphWalker models: JSON and yEd GraphML."""
