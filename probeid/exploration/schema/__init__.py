"""Reads a tool's input schema, and checks arguments against it."""
