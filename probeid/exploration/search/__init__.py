"""Looks for arguments that one tool accepts."""
