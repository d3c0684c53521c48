"""A small MCP client that reports what a server really sent, within limits of time and size."""
