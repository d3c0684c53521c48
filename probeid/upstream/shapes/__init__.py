"""What is known of the JSON of a reply, how that grows, and how it is filled with values."""
