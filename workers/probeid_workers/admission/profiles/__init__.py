"""Measures each tool once its masks are learned."""
