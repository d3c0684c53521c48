"""What became of each server and tool over time, in SQLite."""
