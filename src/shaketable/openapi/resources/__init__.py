"""Infers a spec's resources, and which calls are safe to make."""
