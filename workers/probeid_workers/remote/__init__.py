"""MCP over HTTP: Streamable HTTP in both generations, and the older HTTP with SSE."""
