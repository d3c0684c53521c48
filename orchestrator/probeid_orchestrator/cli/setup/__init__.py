"""The commands that help a user to get started."""
