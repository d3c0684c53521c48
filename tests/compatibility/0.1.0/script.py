"""Uses the Python API as the manual of 0.1.0 gives it. Run it in this folder's copy."""

import asyncio
import sys
from datetime import timedelta

from probeid_orchestrator import api
from probeid_orchestrator.events import RunFinished
from probeid_orchestrator.guard import Policy, guard

server = api.Server([sys.executable, "server/server.py"])
bank = api.admit(
    "prices",
    server,
    tools=["price"],
    probes=16,
    examples=[api.Call("price", {"item": "tea"})],
    rules=[api.parse_rule("ignore", "price:output.**.item")],
    lifetime=timedelta(days=1),
)
print([tool.name for tool in bank.tools if tool.real_answers])

events = []
report = api.verify("shop", server, tools=["price"], delta=0.05, depth=0, on_event=events.append)
print(report.verdict, report.exit_code, any(isinstance(event, RunFinished) for event in events))
print({tool.name: tool.verdict for tool in report.servers[0].tools})

candidates = {"ours": server, "broken": api.Server([sys.executable, "-c", "pass"])}
print(asyncio.run(api.select_async("shop", candidates, tools=["price"], depth=0)).selected)

try:
    api.verify("absent")
except api.UsageError as error:
    print(isinstance(error, api.ProbeIDError))

print(callable(guard), Policy(probe_rate=0.25).probe_rate)
