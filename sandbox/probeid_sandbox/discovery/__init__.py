"""Finds the host's files that a command needs, and those that it must not see."""
