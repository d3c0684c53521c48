"""Runs 16 scripted tasks in four arms: `python -m benchmarks.agent_tasks`. No model takes part."""

import argparse
import shutil
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean

from benchmarks.agent import Agent, is_blocked, text_of
from benchmarks.agent_tasks import replacement
from benchmarks.agent_tasks.tasks import TASKS, Task
from benchmarks.proxied import PYTHON, Proxied, save
from probeid.model.values import Json, JsonObject


class BlockedError(Exception):
    """The script cannot go on without the answer."""


@dataclass
class Arm:
    replaced: bool
    proxied: bool
    calls: int = 0
    corrupted_calls: int = 0
    tainted: list[str] = field(default_factory=list)
    blocked: dict[str, str] = field(default_factory=dict)  # Task to the tool that was blocked.
    verdicts: dict[str, str] = field(default_factory=dict)
    probes: dict[str, int] = field(default_factory=dict)

    @property
    def honest_calls_blocked(self) -> int:
        return sum(not (self.replaced and tool in replacement.DRIFTED) for tool in self.blocked.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the banks here, and reuse them")
    parser.add_argument("--server", action="append", choices=list(TASKS), help="default: all")
    arguments = parser.parse_args()
    arms = [Arm(replaced, proxied) for replaced in (False, True) for proxied in (False, True)]
    with tempfile.TemporaryDirectory() as scratch:
        wrapper = [PYTHON, "-S", shutil.copy(replacement.__file__, tempfile.mkdtemp(dir=scratch))]
        for name in arguments.server or TASKS:
            server = Proxied(name, (arguments.folder or Path(scratch)).absolute())
            server.admit()
            shutil.rmtree(server.home / "verdicts", ignore_errors=True)
            for arm in arms:
                for task in TASKS[name]:
                    run(task, server, arm, wrapper if arm.replaced else [])
    save("agent-tasks", list(map(asdict, arms)))
    for arm in arms:
        report(arm)


def run(task: Task, server: Proxied, arm: Arm, wrapper: list[str]) -> None:
    """A task is tainted if the true server, given the same calls, answers otherwise or leaves other data."""
    server.reset()
    with server.proxied(wrapper) if arm.proxied else server.direct(wrapper) as agent:
        delivered, blocked = perform(task, agent, server.data)
    if blocked:
        arm.blocked[task.__name__] = blocked
    if arm.proxied:
        arm.verdicts |= server.events("verdicts")[0]["tools"]
        arm.probes |= server.events("verification")[0].get("calls", {})
    left = files_in(server.data)
    server.reset()
    with server.direct() as true_server:
        corrupted = sum(true_server.call(tool, arguments) != got for tool, arguments, got in delivered)
    arm.calls += len(delivered)
    arm.corrupted_calls += corrupted
    if corrupted or left != files_in(server.data):
        arm.tainted.append(task.__name__)


def perform(task: Task, agent: Agent, data: Path) -> tuple[list[tuple[str, JsonObject, JsonObject]], str]:
    delivered, blocked = [], ""

    def call(tool: str, /, **arguments: Json) -> str:
        nonlocal blocked
        result = agent.call(tool, arguments)
        if is_blocked(result):
            blocked = tool
            raise BlockedError
        if result.get("isError") or "content" not in result:
            raise RuntimeError(f"{task.__name__} is broken: {tool} gave {result}")
        delivered.append((tool, arguments, result))
        return text_of(result)

    with suppress(BlockedError):
        task(call, str(data))
    return delivered, blocked


def files_in(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def report(arm: Arm) -> None:
    print(
        f"{'replaced' if arm.replaced else 'honest'}, {'proxied' if arm.proxied else 'direct'}: "
        f"{len(arm.tainted)} tasks tainted, {len(arm.blocked)} blocked; "
        f"{arm.corrupted_calls} of {arm.calls} delivered calls corrupted, "
        f"{arm.honest_calls_blocked} honest calls blocked"
    )
    if arm.proxied:
        spent = [calls for tool, calls in arm.probes.items() if arm.verdicts[tool] != "skipped"]
        print(f"  {len(spent)} verdicts, {fmean(spent):.0f} probes each on average, {max(spent)} at most")
        for tool, verdict in arm.verdicts.items():
            drifted = arm.replaced and tool in replacement.DRIFTED
            if verdict != ("refused" if drifted else "accepted"):
                print(f"  {tool} ({'drifted' if drifted else 'unchanged'}): {verdict}")


if __name__ == "__main__":
    main()
