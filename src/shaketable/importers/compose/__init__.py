"""Brings up a private copy of a Compose project for a run, and writes a first campaign for such a project."""
