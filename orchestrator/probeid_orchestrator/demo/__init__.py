"""The servers of `probeid demo`."""
