"""Talks MCP to one server at a time: admission, batches of probes, and the Celery app that runs them."""
