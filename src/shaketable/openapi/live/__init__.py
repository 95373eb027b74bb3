"""Talks to the service: sends requests, and makes, tracks and removes objects."""
