"""Makes up the arguments of one call."""
