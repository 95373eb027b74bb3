"""Watches the containers and pods of a run: it saves their logs, and records when they end and start again."""
