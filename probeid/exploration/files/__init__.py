"""The files that a server is given when the user gives none."""
