"""Admits, verifies and selects MCP servers: executors, the store, the command line and reports."""
