"""Ratios of ProbeID's time to a baseline's, each measured side by side: `python -m benchmarks.speed`."""
