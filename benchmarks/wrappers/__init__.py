"""Measures how well real API wrappers are verified with no examples, recordings or accounts."""
