"""Admits the real servers, puts their banks to them once more, and caches what they said."""

import gzip
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random

from msgspec.structs import replace

from benchmarks.corpus import banks
from benchmarks.paper import CACHE, PROBES
from benchmarks.paper.cases import Case
from probeid import limits
from probeid.bank import codec, fixture
from probeid.bank.model import Bank, Entry, Recording
from probeid.compare.mismatch import comparable
from probeid.model.calls import Observation
from probeid.model.launch import Launch, Target
from probeid.model.values import leaves, with_value
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.launch.build import build_launch
from probeid_orchestrator.operations.admit import Admission, admit
from probeid_orchestrator.store import Home, Store
from probeid_workers.server import ObservedServer

SERIALIZERS = Path(__file__).with_name("serializers")
LISTERS = ("list_directory", "list_directory_with_sizes", "directory_tree")
ALIASES = ("read_text_file", "read_file")
_TOOL_SECONDS = 8.0


def corpus(name: str) -> list[Case]:
    return _cached(name, _corpus_cases)


def serializers() -> list[Case]:
    """Python's serializer is the trusted one, and Node's its rival."""

    def collect(name: str) -> list[Case]:
        bank = serializer_store().load(name).bank
        node = build_launch(["node", str(SERIALIZERS / "server.js")]).launch
        rivals = {case.tool: case.answers for case in _cases(bank, node)}
        return [replace(case, others={"node": rivals[case.tool]}) for case in _cases(bank, bank.launch)]

    return _cached("serializers", collect)


def serializer_store() -> Store:
    store = Store(CACHE / "store", Home(CACHE / "home"))
    if not store.names():
        with open_executor() as executor:
            admit(python_serializer(), Admission(b""), store, executor)
    return store


def python_serializer(*arguments: str) -> Subject:
    command = [str(Path(sys.executable).resolve()), "-S", str(SERIALIZERS / "server.py"), *arguments]
    return Subject("serializers", build_launch(command).launch)


def _cached(name: str, collect: Callable[[str], list[Case]]) -> list[Case]:
    path = CACHE / "responses" / f"{name}.json.gz"
    if not path.exists():
        print(f"Recording {name}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(gzip.compress(codec.encode(collect(name))))
        path.with_suffix(".part").replace(path)
    return codec.decode(gzip.decompress(path.read_bytes()), list[Case])


def _corpus_cases(name: str) -> list[Case]:
    bank = banks.admitted(name).bank()
    cases = _cases(bank, bank.launch)
    if name == "filesystem":
        cases = [replace(case, others=dict(_siblings(bank, case.tool))) for case in cases]
    return cases


def _cases(bank: Bank, launch: Launch) -> list[Case]:
    recording = bank.recording
    entries = _affordable(recording)
    answers = _ask(bank, launch, entries)
    cases = []
    for tool, definition in recording.listing.tools.items():
        own = [(e, seen) for e, seen in zip(entries, answers, strict=True) if tool in e.tools]
        steps = tuple(entry.steps[_last_call(entry, tool)] for entry, _ in own)
        again = tuple(seen[_last_call(entry, tool)] for entry, seen in own)
        episodes = any(len(entry.steps) > 1 for entry, _ in own)
        cases.append(Case(bank.name, definition, recording.profiles[tool], steps, again, episodes))
    return cases


def _affordable(recording: Recording) -> list[Entry]:
    """All of a quick tool's entries, and a random part of a slow one's."""
    kept: set[int] = set()
    for tool, profile in recording.profiles.items():
        own = [index for index, entry in enumerate(recording.entries) if tool in entry.tools]
        count = max(PROBES, int(_TOOL_SECONDS / max(profile.seconds, 1e-6)))
        kept.update(Random(tool).sample(own, min(count, len(own))))
    return [recording.entries[index] for index in sorted(kept)]


def _siblings(bank: Bank, tool: str) -> Iterator[tuple[str, tuple[Observation, ...]]]:
    """What kindred tools answer to this one's probes. As in `select`, its own name is no difference."""
    entries = [entry for entry in _affordable(bank.recording) if tool in entry.tools]
    for sibling in (other for group in (LISTERS, ALIASES) if tool in group for other in group):
        if sibling != tool:
            answers = _ask(bank, bank.launch, [_redirected(entry, tool, sibling) for entry in entries])
            last = (seen[_last_call(entry, tool)] for entry, seen in zip(entries, answers, strict=True))
            yield sibling, tuple(_renamed(seen, sibling, tool) for seen in last)


def _redirected(entry: Entry, tool: str, sibling: str) -> Entry:
    steps = (
        replace(s, call=replace(s.call, tool=sibling)) if s.call.tool == tool else s for s in entry.steps
    )
    return replace(entry, steps=tuple(steps))


def _renamed(seen: Observation, old: str, new: str) -> Observation:
    output = seen.output
    for path, leaf in leaves(output):
        if isinstance(leaf, str):
            output = with_value(output, path, re.sub(rf"\b{old}\b", new, leaf))
    return replace(seen, output=output)


def _ask(bank: Bank, launch: Launch, entries: Sequence[Entry]) -> list[list[Observation]]:
    target = Target(
        bank.name,
        launch,
        fixture.digest(bank.fixture),
        fixed_folders=bank.recording.fixed_folders,
        watch=bank.recording.watch,
    )
    with ObservedServer(target, bank.fixture, {}) as server:
        server.start()
        answers = []
        for entry in entries:
            calls = [step.call for step in entry.steps]
            timeout = max(limits.CALL_SECONDS, *(bank.recording.profiles[c.tool].timeout for c in calls))
            seen = server.run(calls, entry.reset, timeout)
            answers.append(comparable(entry, seen, bank.recording.listing.unwatched))
        return answers


def _last_call(entry: Entry, tool: str) -> int:
    return max(at for at, step in enumerate(entry.steps) if step.call.tool == tool)
