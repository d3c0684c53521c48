"""A gate in front of an agent. See docs/proxy.md.

`gatekeeper` decides, and `switchboard` applies that to a stream of messages; neither does any I/O.
`relay` joins them to a client and a live server, and `verifier` to the sandbox and the verdict cache.
"""
