"""Reads and edits the JSON, TOML and YAML that people write by hand."""
