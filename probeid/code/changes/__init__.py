"""What differs between two versions of a server's code, read without running either."""
