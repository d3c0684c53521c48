"""Decides what to run on two versions of a server, and what their answers show."""
