"""The `mcp` SDK's client, making calls one at a time: `sdk_client.py CALLS.json COMMAND...`."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client


async def main() -> None:
    server = StdioServerParameters(command=sys.argv[2], args=sys.argv[3:])
    async with stdio_client(server, errlog=subprocess.DEVNULL) as streams, ClientSession(*streams) as session:
        await session.initialize()
        for call in json.loads(Path(sys.argv[1]).read_text()):
            await session.call_tool(call["name"], call["arguments"])


asyncio.run(main())
