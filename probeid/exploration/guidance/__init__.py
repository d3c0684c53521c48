"""Steers a tool's search by the code that its calls run, and by the values that it has yet to be given."""
