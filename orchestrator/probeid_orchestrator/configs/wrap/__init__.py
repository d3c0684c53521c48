"""Puts the proxy into a config, and takes it out again."""
