"""Recording in a namespace that we cannot enter, such as one in a virtual machine.

An agent listens there and relays what it finds over its standard streams. Keys and replies stay with us.
"""
