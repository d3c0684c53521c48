"""Reads and edits the JSON and TOML that people write by hand."""
