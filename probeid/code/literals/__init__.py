"""Finds the values that a server's code compares its input with."""
