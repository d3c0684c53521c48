"""A server made with the `mcp` SDK, which speaks both generations. Run it to serve on stdio."""

import os
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp_types import ToolAnnotations
from pydantic import Field

READ_ONLY = ToolAnnotations(read_only_hint=True)


def build(**settings):
    server = MCPServer("sample", instructions="Add before you divide.", log_level="CRITICAL", **settings)

    @server.tool(annotations=READ_ONLY)
    def add(a: int, b: int) -> int:
        """Adds two integers."""
        return a + b

    @server.tool(annotations=READ_ONLY)
    def divide(a: int, b: int) -> float:
        """Divides two integers."""
        return a / b

    @server.tool(annotations=READ_ONLY)
    async def count(to: Annotated[int, Field(ge=0, le=20)], context: Context) -> str:
        """Counts aloud."""
        for done in range(to):
            await context.report_progress(done + 1, to)
        return f"counted to {to}"

    @server.tool(annotations=READ_ONLY)
    def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        """Names a region."""
        return f"in {region}"

    @server.resource("note://welcome")
    def welcome() -> str:
        return "Welcome."

    @server.prompt()
    def greet(name: str) -> str:
        return f"Greet {name}."

    return server


def build_paged(tools=7, per_page=3):
    from mcp.server import Server
    from mcp_types import CallToolResult, ListToolsResult, TextContent, Tool

    listed = [Tool(name=f"tool{n}", input_schema={"type": "object"}) for n in range(tools)]

    async def list_tools(context, params):
        start = int(params.cursor) if params and params.cursor else 0
        end = start + per_page
        return ListToolsResult(tools=listed[start:end], next_cursor=str(end) if end < tools else None)

    async def call_tool(context, params):
        return CallToolResult(content=[TextContent(text=params.name)])

    return Server("paged", on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_paged():
    from mcp.server.stdio import stdio_server

    server = build_paged()
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    if os.environ.get("PAGED"):
        import anyio

        anyio.run(serve_paged)
    else:
        build().run()
