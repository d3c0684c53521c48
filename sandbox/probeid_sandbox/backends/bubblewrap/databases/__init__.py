"""Real databases for a sandbox's command.

Each runs in namespaces of its own, with no network. The command reaches it only through a relay, which
listens in the command's network namespace.
"""
