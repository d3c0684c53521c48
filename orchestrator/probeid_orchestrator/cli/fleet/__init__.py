"""The commands for many servers: sweeps, their history, and workers."""
