"""Start a command in isolation, reset it, and report what it changed."""

from probeid_sandbox.backends.choice import available, obstacle_to, open_sandbox

__all__ = ["available", "obstacle_to", "open_sandbox"]
