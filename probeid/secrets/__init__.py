"""Finds credentials, and keeps them out of all that is stored or shown."""
