"""Decides which calls may pass."""
