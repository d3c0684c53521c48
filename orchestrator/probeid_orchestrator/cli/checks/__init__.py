"""The commands that judge a server, and that explain the result."""
