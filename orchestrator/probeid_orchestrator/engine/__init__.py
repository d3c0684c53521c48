"""Drives candidates through their rounds on an executor."""
