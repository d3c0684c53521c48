"""MCP bundles: zip files that hold a server, and a manifest that says how to start it."""
