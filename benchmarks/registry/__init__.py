"""How many of a real registry's servers a census records, and then accepts."""
