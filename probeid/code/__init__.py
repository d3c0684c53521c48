"""What is known of a server's code: which files it is made of, and how much of it a bank runs."""
