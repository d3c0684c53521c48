"""First guesses at a reply, from the request or from the source of the server. No I/O."""
