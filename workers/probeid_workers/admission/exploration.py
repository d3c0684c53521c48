"""Runs the explorer's scripts on live servers, one thread for each."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import TypeVar

from msgspec.structs import replace

from probeid import limits
from probeid.bank.fixture import unpack
from probeid.errors import UsageError
from probeid.exploration.episode import Answered, Script
from probeid.exploration.explorer import Explorer
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.selection import BankSize
from probeid.exploration.trace import Trace
from probeid.model.calls import NO_ANSWER, Call, Reset
from probeid.model.launch import Target
from probeid.model.listing import Listing
from probeid.model.offers import as_tool
from probeid_workers.admission.code_watch import CodeWatch, WatchedServer
from probeid_workers.admission.options import AdmissionOptions, Progress
from probeid_workers.server import ObservedServer

T = TypeVar("T")

_PROGRESS_SECONDS = 0.25
_TURN_SECONDS = 0.01  # Charged where tools are to take equal turns.
_TOOL_SHARE = 0.15  # Of the budget, for one tool.
_TIMED_CALLS = 8  # Answers needed before a tool's time-out is shortened.


class Exploration:
    """Records traces of the tools that `options` selects, and never calls any but `tools`."""

    def __init__(
        self,
        listing: Listing,
        target: Target,
        fixture: bytes,
        tools: Sequence[str],
        options: AdmissionOptions,
        on_progress: Callable[[Progress], None],
        watch: CodeWatch | None = None,
    ) -> None:
        """`watch` is that of the servers, if they are watched."""
        if options.examples_are_kept:
            usable = (calls for calls in options.examples if all(call.tool in tools for call in calls))
            options = replace(options, examples=tuple(usable))
        _check_examples(options.examples, listing, tools)
        self.skipped: dict[str, str] = {}  # Why a tool has no trace.
        self.notes: list[str] = []
        self._wanted = [name for name in tools if not options.tools or name in options.tools]
        self.is_cut_short = False
        self._watch = watch
        self._is_costly = bool(target.upstream and target.upstream.routes)
        self._options = options
        self._on_progress = on_progress
        databases = target.upstream.databases if target.upstream else ()
        knowledge = ServerKnowledge(unpack(fixture), target.launch, listing.instructions, databases)
        definitions = {name: as_tool(listing.tools[name], listing.resources) for name in tools}
        # What the code looks for may be what it forbids, so that is tried only where nothing can be harmed.
        literals = watch.literals if watch and target.isolated else None
        self._explorer = Explorer(definitions, knowledge, Random(options.seed), literals)
        self._lock = threading.Lock()  # Held for all use of the explorer, and never during a call.
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._is_done: Callable[[str], bool] | None = None
        self._stopped = False
        self._reported = 0.0

    def explore(
        self, servers: Sequence[ObservedServer], deadline: float, is_done: Callable[[str], bool] | None = None
    ) -> list[Trace]:
        """Only the files are restored between traces, so those of a tool with state in memory are tainted.

        `is_done` alone then says when a tool has had enough time.
        """
        self._is_done = is_done
        return self._round(servers, self._wanted, "files", deadline)

    def tell_of_traces(self, on_trace: Callable[[Trace], None]) -> None:
        self._explorer.on_trace = on_trace

    def episodes(
        self, servers: Sequence[ObservedServer], tools: Collection[str], deadline: float
    ) -> list[Trace]:
        """Traces that each begin on a new process, in place of all that `tools` had."""
        return self._round(servers, [name for name in self._wanted if name in tools], "restart", deadline)

    def _round(
        self, servers: Sequence[ObservedServer], tools: list[str], reset: Reset, deadline: float
    ) -> list[Trace]:
        self._explorer.begin(dict.fromkeys(tools, self._size(reset)), restarts=reset == "restart")
        examples = [calls for calls in self._options.examples if any(call.tool in tools for call in calls)]
        examples = list({repr(calls): calls for calls in reversed(examples)}.values())
        self._stopped = False
        with ThreadPoolExecutor(len(servers)) as threads:
            try:
                for job in [threads.submit(self._work, each, examples, reset, deadline) for each in servers]:
                    job.result()
            finally:
                self._stopped = True
        if examples:
            self.notes.append(f"Admission ran out of time with {len(examples)} examples still to run.")
        self.is_cut_short |= self._explorer.is_cut_short
        traces = self._explorer.chosen()
        covered = {name for trace in traces for name in trace.tools}
        self.skipped = {name: reason for name, reason in self.skipped.items() if name not in covered}
        self.skipped |= {name: self._explorer.why_empty(name) for name in tools if name not in covered}
        return traces

    def _size(self, reset: Reset) -> BankSize:
        """Coverage says which entries matter, so fewer are needed beside them. So do stored replies."""
        tools = max(len(self._wanted), 1)
        least = most = self._options.probes or limits.TOOL_ENTRIES
        if not self._options.probes and (self._watch or self._is_costly):
            least = min(
                max(limits.SERVER_ENTRIES // tools, limits.FEWEST_TOOL_ENTRIES), limits.MOST_TOOL_ENTRIES
            )
            most = max(most, limits.COVERING_ENTRIES // (tools + 1))
        if reset == "restart":
            most = min(most, limits.RESTARTED_EPISODES)
            least = min(most, limits.FEWEST_RESTARTED_EPISODES) if self._watch else most
        return BankSize(least, most)

    def _work(
        self, server: ObservedServer, examples: list[tuple[Call, ...]], reset: Reset, deadline: float
    ) -> None:
        most_seconds = _TOOL_SHARE * self._options.budget
        try:
            while not self._stopped and time.monotonic() < deadline:
                with self._lock:
                    example = examples.pop() if examples else None
                    tool = None if example else self._explorer.next_tool(most_seconds)
                    self._report(reset)
                if example:
                    note = self._run(self._explorer.example(example), server, reset, is_patient=True)
                    self.notes += [note] if note and note not in self.notes else []
                elif tool is None:
                    return
                else:
                    began = time.monotonic()
                    self._run(self._explorer.script(tool), server, reset, is_patient=False)
                    seconds = time.monotonic() - began
                    if self._is_done:
                        seconds = math.inf if self._is_done(tool) else _TURN_SECONDS
                    with self._lock:
                        self._explorer.charge(tool, seconds)
        except BaseException:
            self._stopped = True
            raise

    def _run(self, script: Script[T], server: ObservedServer, reset: Reset, *, is_patient: bool) -> T | None:
        answer: Answered | None = None
        while not self._stopped:
            try:
                with self._lock:
                    call = script.send(answer) if answer else next(script)
            except StopIteration as end:
                result: T = end.value
                return result
            timeout = self._timeout(None if is_patient else call.tool)
            if answer is None:
                server.run((), reset, timeout)
            seen = server.call(call.tool, call.arguments, timeout)
            branches = server.take_branches() if isinstance(server, WatchedServer) else frozenset()
            answer = Answered(seen, server.last_seconds, branches)
            if seen.status not in NO_ANSWER:
                self._seconds[call.tool].append(server.last_seconds)
        return None

    def _timeout(self, tool: str | None) -> float:
        if self._options.timeout is not None:
            return self._options.timeout
        if tool is None or len(self._seconds[tool]) < _TIMED_CALLS:
            return limits.CALL_SECONDS
        usual = max(self._seconds[tool][-4 * _TIMED_CALLS :])
        return min(max(10 * usual, limits.SHORTEST_EXPLORING_TIMEOUT_SECONDS), limits.CALL_SECONDS)

    def _report(self, reset: Reset) -> None:
        if time.monotonic() - self._reported >= _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            stage = "recording episodes" if reset == "restart" else "exploring"
            self._on_progress(Progress(stage, *self._explorer.progress()))


def _check_examples(examples: Sequence[Sequence[Call]], listing: Listing, tools: Collection[str]) -> None:
    for name in dict.fromkeys(call.tool for calls in examples for call in calls):
        if name not in listing.tools:
            raise UsageError(f"An example calls {name!r}, but the server lists no such tool.")
        if name not in tools:
            raise UsageError(
                f"An example calls {name!r}, which is not read-only and would run outside a sandbox "
                "with no network. Pass --allow-tool to permit that."
            )
