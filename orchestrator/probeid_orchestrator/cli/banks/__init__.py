"""The commands that make and manage banks and keys."""
