"""What admission reached: which tools succeed, and whether the data of a reply gets into their answers."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.corpus import banks
from benchmarks.wrappers.markdown import share, table
from benchmarks.wrappers.runs import Wrapper
from probeid.bank.model import Recording, Step
from probeid.compare.outcome import is_empty, message
from probeid.model.calls import SIDE_EFFECTS
from probeid.model.values import Json, leaves

COVERS = ("answers", "requests only", "errors only")
# Too unusual for a server to say by itself, unlike "OK", "completed" or 200.
_DISTINCTIVE = re.compile(r"(?=.*\d).{5,}|.{12,}", re.DOTALL)


@dataclass(frozen=True)
class ToolReach:
    """What the bank holds of one tool."""

    name: str
    covers: str | None  # The product's own label.
    succeeds: bool
    got_reply: bool
    shows_reply: bool
    commonest_answer: str


def reply_values(recording: Recording) -> set[str]:
    """The distinctive leaves of the successful replies that the bank serves."""
    upstream = recording.upstream
    values = set()
    for body in [reply.body for reply in upstream.replies if reply.status < 300] if upstream else []:
        try:
            values |= {str(value) for _, value in leaves(json.loads(body))}
        except ValueError:
            values |= {text.strip() for text in re.split(r"<[^>]*>|\n", body)}
    return set(filter(_DISTINCTIVE.fullmatch, values))


def shows_reply(step: Step, values: set[str]) -> bool:
    """An echo of an argument does not count."""
    answer, arguments = _text(step.expected.output), _text(step.call.arguments)
    return any(value in answer and value not in arguments for value in values)


def _text(value: Json) -> str:
    return "\n".join(str(leaf) for _, leaf in leaves(value))


def _succeeded(step: Step) -> bool:
    answer = step.expected.without(SIDE_EFFECTS)  # A request alone does not fill an empty answer.
    return step.label == "real" and answer.status == "ok" and not is_empty(answer)


def reach(admitted: banks.Admitted) -> Iterator[ToolReach]:
    recording = admitted.bank().recording
    values = reply_values(recording)
    shown = banks.probeid("show", admitted.name, "--json")
    shown.check_returncode()
    for tool in json.loads(shown.stdout)["tools"]:
        steps = [step for entry in recording.entries for step in entry.steps]
        steps = [step for step in steps if step.call.tool == tool["name"] and step.label != "invalid"]
        replied = [step for step in steps if any(e.get("kind") == "http" for e in step.expected.network)]
        answers = Counter(message(step.expected)[:120] or "(empty)" for step in steps)
        yield ToolReach(
            tool["name"],
            tool["covers"],
            succeeds=any(map(_succeeded, steps)),
            got_reply=bool(replied),
            shows_reply=any(_succeeded(step) and shows_reply(step, values) for step in replied),
            commonest_answer=answers.most_common(1)[0][0] if answers else tool["reason"],
        )


def _cells(tools: Sequence[ToolReach], listed: int) -> list[str]:
    return [
        share(sum(tool.succeeds for tool in tools), listed),
        ", ".join(str(sum(tool.covers == label for tool in tools)) for label in COVERS),
        share(sum(tool.shows_reply for tool in tools), sum(tool.got_reply for tool in tools)),
    ]


def tables(wrappers: Sequence[Wrapper]) -> Iterator[str]:
    rows, unreached, seconds = [], [], []
    every_tool: list[ToolReach] = []
    listed = 0
    for wrapper in wrappers:
        name, admitted = wrapper.server.name, wrapper.admitted
        tools = list(reach(admitted)) if admitted else []
        count = len(tools) or wrapper.server.tools  # The tools of a server with no bank count as unreached.
        every_tool += tools
        listed += count
        if admitted:
            seconds.append(admitted.seconds)
        else:
            unreached.append([name, "all", "bank", wrapper.failure[-200:]])
        time = f"{admitted.seconds:.0f} (load {admitted.load:.1f})" if admitted else "not admitted"
        rows.append([name, time, *_cells(tools, count)])
        unreached += [
            [name, tool.name, "reply data" if tool.succeeds else "success", tool.commonest_answer]
            for tool in tools
            if not tool.succeeds or (tool.got_reply and not tool.shows_reply)
        ]
    time = f"median {median(seconds):.0f}, longest {max(seconds):.0f}" if seconds else "-"
    heads = ["Server", "Seconds", "Tools that succeed", f"Labelled {', '.join(COVERS)}", "Show reply data"]
    yield from table(heads, [*rows, ["All", time, *_cells(every_tool, listed)]])
    if unreached:
        yield ""
        yield from table(["Server", "Tool", "Lacks", "Commonest answer"], unreached)
