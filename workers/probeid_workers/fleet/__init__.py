"""Celery workers, and what they share with the orchestrator through Redis."""
