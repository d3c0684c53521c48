"""One installer for each package registry."""
