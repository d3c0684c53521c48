"""Turns what a user typed or configured into a launch."""
