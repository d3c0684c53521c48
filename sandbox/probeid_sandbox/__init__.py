"""Start a command in isolation, reset it, and report what it changed."""

from probeid_sandbox.backends import available, open_sandbox

__all__ = ["available", "open_sandbox"]
