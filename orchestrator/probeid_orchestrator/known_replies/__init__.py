"""Reads the HAR files and OpenAPI documents that a user supplies with `--replies`."""
