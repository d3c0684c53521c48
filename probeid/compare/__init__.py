"""Compares an answer with its entry. It applies masks and learns nothing."""
