"""What the commands and the Python API do: admit, verify, audit, select and replay."""
