"""The ways to isolate a command: bubblewrap, a container, or not at all."""
