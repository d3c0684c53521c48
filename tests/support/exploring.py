"""Runs the explorer against Python functions, with no process."""

from random import Random

from probeid.bank.fixture import Member
from probeid.canonical.form import canonical
from probeid.exploration.episode import Answered
from probeid.exploration.explorer import Explorer
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.selection import BankSize
from probeid.model.calls import Observation
from probeid.model.launch import Launch
from probeid.model.values import stable_json


def definition(description="", **fields):
    """All fields are required. Text stands for a string with that description."""
    properties = {
        name: {"type": "string", "description": each} if isinstance(each, str) else each
        for name, each in fields.items()
    }
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    return {"description": description, "inputSchema": schema}


def answer(text, status="ok", **effects):
    text = text if isinstance(text, str) else stable_json(text)
    return Observation(status, canonical({"content": [{"type": "text", "text": text}]}), **effects)


def explore(tools, size=32, seed=0, files=(), launch=None, instructions=""):
    """`tools` maps names to a definition and a function. Returns the chosen traces and all calls made."""
    fixture = {name: Member("file", text.encode()) for name, text in dict(files).items()}
    knowledge = ServerKnowledge(fixture, launch or Launch(), instructions)
    explorer = Explorer({name: each for name, (each, _) in tools.items()}, knowledge, Random(seed))
    explorer.begin(dict.fromkeys(tools, BankSize(size, size)), restarts=False)
    calls = []
    while tool := explorer.next_tool():
        script, reply = explorer.script(tool), None
        while True:
            try:
                calls.append(script.send(reply))
            except StopIteration:
                break
            try:
                reply = Answered(answer(tools[calls[-1].tool][1](**calls[-1].arguments)), 0.0)
            except Exception as error:
                reply = Answered(answer(str(error), "error"), 0.0)
    return explorer.chosen(), calls


def real_arguments(traces, tool):
    return [
        call.arguments
        for trace in traces
        if tool in trace.tools
        for call, label in zip(trace.calls, trace.labels, strict=True)
        if call.tool == tool and label == "real"
    ]
