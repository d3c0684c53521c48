"""What exploration knows of a server, and which values have worked."""
