"""A small bank that needs no server, and the `probeid` command run in this process."""

import os
from pathlib import Path

from click.testing import CliRunner

from probeid.bank.fixture import Member, pack
from probeid.bank.model import Entry, Recording, Step, ToolProfile
from probeid.model.calls import Call
from probeid.model.launch import Launch
from probeid.model.listing import Listing
from probeid.model.masks import Mask
from probeid_orchestrator.cli import probeid
from probeid_orchestrator.store import Home, Store
from tests.support.reports import TEXT, answer

LAUNCH = Launch(("server", "--stdio"), env={"TOKEN": "${secret:TOKEN}"})
FIXTURE = pack({"notes": Member("folder"), "notes/a.txt": Member("file", b"one\ntwo\n")})


def recording(greeting="hello", entries=3):
    masks = (Mask((*TEXT, "at"), "number", "clock"),)
    steps = [
        Step(Call("greet", {"n": n}), answer({"text": greeting, "at": n}), "real", masks)
        for n in range(entries)
    ]
    return Recording(
        Listing({"greet": {"name": "greet", "inputSchema": {"type": "object"}}}, "handshake"),
        tuple(Entry((step,), ("greet",)) for step in steps),
        {"greet": ToolProfile(replays=entries, timeout=2.0)},
    )


def default_store():
    return Store(Path(os.environ["PROBEID_STORE"]), Home.default())


def save(store, name="demo", greeting="hello", **options):
    return store.save(name, LAUNCH, recording(greeting), FIXTURE, **options)


def greeting_in(store, name="demo"):
    return store.load(name).bank.recording.entries[0].steps[0].expected.output["content"][0]["text"]["text"]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(*arguments, **options):
    return CliRunner().invoke(probeid, [str(argument) for argument in arguments], **options)
