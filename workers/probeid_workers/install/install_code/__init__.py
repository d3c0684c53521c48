"""Finds the code that runs at install or as an interpreter starts, by reading alone."""
