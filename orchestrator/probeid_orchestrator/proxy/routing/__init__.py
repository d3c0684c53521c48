"""Routes the messages of one connection. No I/O."""
