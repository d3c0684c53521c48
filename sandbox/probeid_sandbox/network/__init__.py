"""A stand-in for the internet, inside a network namespace that has no way out.

Every address is local there. Names resolve, web requests are answered, and all of it is recorded.
"""
