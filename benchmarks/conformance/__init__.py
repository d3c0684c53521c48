"""Runs the official conformance suite's server scenarios through the proxy, and its client scenarios."""
