"""Takes the inventory of a server's code, from the host's side. Nothing of the server is run."""
