"""Brings answers and files into the form in which they are compared."""
