"""Reads `bash -c` lines and wrapper scripts for the launch that they stand for."""
