"""Stands between an agent and a server, and lets only verified tools through. See docs/proxy.md.

`decisions` decides, and `routing` applies that to a stream of messages; neither does any I/O.
`transport` joins them to a client and a live server, and `verifier` to the sandbox and the verdict cache.
"""
