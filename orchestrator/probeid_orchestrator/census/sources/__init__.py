"""Reads the servers of a sweep from a registry or a config."""
