"""History as it is shown and exported."""
