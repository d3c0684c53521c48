"""The proxy's router and decider with a made-up bank and a made-up server, and no process."""

import json
from random import Random

from probeid.bank.model import Entry, Recording, Step, ToolProfile
from probeid.model.calls import Call, Observation
from probeid.model.launch import Launch
from probeid.model.listing import Listing
from probeid_orchestrator.proxy.decisions.decider import CallDecider
from probeid_orchestrator.proxy.decisions.policy import Policy, Verdicts
from probeid_orchestrator.proxy.routing.router import Router

READ_ONLY = {"annotations": {"readOnlyHint": True}}
TOOLS = {
    "square": {"name": "square", "description": "Squares."} | READ_ONLY,
    "read": {"name": "read", "description": "Reads your notes."} | READ_ONLY,
    "write": {"name": "write", "description": "Writes a note."},
}
ACCEPTED = Verdicts(dict.fromkeys(TOOLS, "accepted"))


def result(text):
    return {"content": [{"type": "text", "text": text}]}


def square(arguments):
    return result(f"is {arguments['n'] ** 2}")


def recording(unwatched=(), replays=128):
    steps = [
        Step(Call(tool, {"n": n}), Observation("ok", square({"n": n})), "real")
        for tool in TOOLS
        for n in range(1000, 1032)
    ]
    return Recording(
        Listing(TOOLS, "handshake", "Be kind.", unwatched=unwatched),
        tuple(Entry((step,), (step.call.tool,)) for step in steps),
        {tool: ToolProfile(replays=replays, portable=tool != "read") for tool in TOOLS},
    )


RECORDING = recording()


class SimulatedProxy:
    """Set `tools` and `answer` to change the server. With `silent`, it answers nothing by itself."""

    def __init__(self, verdicts=ACCEPTED, bank=RECORDING, seed=0, waived=(), **policy):
        self.log, self.agent_got, self.server_got, self._unanswered = [], [], [], []
        self.tools, self.answer, self.silent = list(TOOLS.values()), square, False
        self.verdicts, self.verifications, self.now, self._last_id = verdicts, 0, 0.0, 0
        self.decider = CallDecider(
            bank, Launch(), Policy(**policy), self.log.append, delta=0.01, waived=waived, random=Random(seed)
        )
        self.router = Router(self.decider, self)

    def to_agent(self, data):
        self.agent_got.append(data)

    def to_server(self, data, message):
        self.server_got.append(data)
        if "id" in message and "method" in message:
            self._unanswered.append(message)

    def verify(self):
        self.verifications += 1
        if self.verdicts:
            self.router.verified(self.verdicts)

    def called(self, tool, arguments):
        pass

    def agent_says(self, message):
        self.router.from_agent(_bytes(message))
        self.settle()

    def server_says(self, message):
        self.router.from_server(_bytes(message))
        self.settle()

    def settle(self):
        self.router.advance(self.now)
        while self._unanswered and not self.silent:
            request = self._unanswered.pop(0)
            if request["method"] == "tools/call":
                body = self.answer(request["params"]["arguments"])
            else:
                body = {"tools": self.tools}
            self.router.from_server(_bytes({"id": request["id"], "result": body}))
            self.router.advance(self.now)

    def ask(self, method, params=None, number=None):
        """The answer, or None if there is none yet."""
        self._last_id += 1
        number, before = self._last_id if number is None else number, len(self.agent_got)
        self.agent_says({"id": number, "method": method, "params": params or {}})
        answers = [json.loads(data) for data in self.agent_got[before:]]
        return next((answer["result"] for answer in answers if answer.get("id") == number), None)

    def call(self, tool="square", n=3, number=None, **params):
        return self.ask("tools/call", {"name": tool, "arguments": {"n": n}} | params, number)

    def sent(self, method):
        return [message for message in map(json.loads, self.server_got) if message.get("method") == method]

    def probes(self):
        return [call for call in self.sent("tools/call") if call["params"]["arguments"]["n"] >= 1000]

    def events(self, kind):
        return [event for event in self.log if event["event"] == kind]

    def ground(self, tool="square"):
        """Makes a call, and says how it was decided."""
        blocked = self.call(tool).get("isError", False)
        event = self.events("call")[-1]
        assert blocked == (event["decision"] == "block")
        return event["decision"], event["ground"]


def _bytes(message):
    return message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0"} | message).encode()
