"""Replies to the requests that a server sends: how they are learned, and how they are served."""
