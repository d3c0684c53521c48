"""Runs two versions of a server side by side, on inputs aimed at what changed in its code."""
