"""The method: values in, values out. Nothing here starts a process or opens a socket."""
