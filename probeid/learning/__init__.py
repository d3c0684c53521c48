"""Learns, at admission only, what varies in an honest server's answers."""
