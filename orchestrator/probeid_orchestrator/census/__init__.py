"""Sweeps a registry or a config: records the servers not seen before, and verifies the rest."""
