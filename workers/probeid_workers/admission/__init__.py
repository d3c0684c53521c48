"""Records how a trusted server behaves."""
