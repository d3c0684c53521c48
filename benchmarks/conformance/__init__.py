"""Runs the official conformance suite's server scenarios with the proxy and without it."""
