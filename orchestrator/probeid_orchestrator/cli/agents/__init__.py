"""The commands that put the proxy in front of an agent."""
