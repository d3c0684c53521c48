"""Which databases a launch names, and the data that they start with."""
