"""Where a server runs: in a sandbox of ours, or somewhere else."""
