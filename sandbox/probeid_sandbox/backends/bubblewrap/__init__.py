"""The bubblewrap back end.

Two layers of namespaces. The outer one lasts as long as the sandbox, and holds its disk, its network and the
init process. The inner one is made for each start, and holds the command, which can see neither.
"""
