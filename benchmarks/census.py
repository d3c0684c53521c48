"""Sweeps generated servers with known drift, and the corpus, on a real Redis and real workers.

Run it on an idle Linux machine with two cores or more: `python -m benchmarks.census`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from io import StringIO
from pathlib import Path

import redis
from msgspec.structs import replace

from benchmarks.corpus import CACHE, SERVERS, banks
from benchmarks.support import fleet
from probeid_orchestrator.census.sweep import RECORDED_BANKS
from probeid_orchestrator.store import Home, Store

RESULTS = Path(__file__).parents[1] / ".cache" / "results" / "census.json"
PROBEID = str(Path(sys.executable).with_name("probeid"))
PYTHON = str(Path(sys.executable).resolve())
FAMILIES = 20  # Each is recorded once, and its recording is signed for every server of the family.
SMALL_BANKS = ("--probes", "32")
IN_FULL = ("--full-every", "1")
# Of every 50 servers, these have changed. Only the last change is harmless.
DRIFT = {3: "values", 14: "a third of values", 25: "definition", 36: "crash", 47: "added field", 8: "format"}

SERVER = """
import json, sys, zlib

FAMILY, DRIFT = {family}, {drift!r}
SCHEMA = dict(type="object", properties=dict(word=dict(type="string")), required=["word"])
TOOL = dict(name="weigh", description="Weighs a word" + "!" * (DRIFT == "definition"), inputSchema=SCHEMA)

def weigh(arguments):
    word = str(arguments.get("word"))
    weight = zlib.crc32(ascii([FAMILY, word]).encode())
    if DRIFT == "crash":
        sys.exit(1)
    weight += DRIFT == "values" or (DRIFT == "a third of values" and weight % 3 == 0)
    answer = dict(letters=len(word), weight=weight)
    if DRIFT == "added field":
        answer["tip"] = "try ours"
    text = json.dumps(dict(reversed(answer.items())), indent=2) if DRIFT == "format" else json.dumps(answer)
    return dict(content=[dict(type="text", text=text)])

for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or dict()
    if method == "initialize":
        reply = dict(result=dict(protocolVersion=params["protocolVersion"], capabilities=dict(tools=dict())))
    elif method == "tools/list":
        reply = dict(result=dict(tools=[TOOL]))
    elif method == "tools/call":
        reply = dict(result=weigh(params.get("arguments") or dict()))
    else:
        reply = dict(error=dict(code=-32601, message="Method not found"))
    if "id" in request:
        print(json.dumps(dict(jsonrpc="2.0", id=request["id"], **reply)), flush=True)
"""


@dataclass(frozen=True)
class Measured:
    label: str
    servers: int
    seconds: float
    right: int
    inconclusive: int
    wrong: list[str]  # Errors count as wrong.
    calls: int
    short_draws: int
    orchestrator_cpu_seconds: float
    orchestrator_peak_mib: float
    redis_cpu_seconds: float
    redis_traffic_kib: float
    redis_peak_mib: float
    machine_cpu_seconds: float

    @property
    def worker_cpu_seconds(self) -> float:
        """All that the machine spent besides: a process that ends with its sandbox is charged to nobody."""
        return self.machine_cpu_seconds - self.orchestrator_cpu_seconds - self.redis_cpu_seconds


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = os.environ | {"PROBEID_HOME": str(folder / "home"), "PROBEID_STORE": str(folder / "store")}
        self.code = folder / "code"
        self.entries: dict[str, dict[str, object]] = {}
        self.expected: dict[str, str] = {}
        self.results: list[Measured] = []

    def generate(self, number: int, *, drifted: bool) -> str:
        name, drift = f"s{number:05}", DRIFT.get(number % 50) if drifted else None
        script = self.code / name / "server.py"
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(SERVER.format(family=number % FAMILIES, drift=drift))
        self.entries[name] = {"command": PYTHON, "args": ["-S", str(script)]}
        self.expected[name] = "accepted" if drift in (None, "format") else "refused"
        return name

    def prepare_generated(self, count: int, cores: Sequence[int]) -> list[str]:
        firsts = [self.generate(number, drifted=False) for number in range(FAMILIES)]
        self.expected |= dict.fromkeys(firsts, "recorded")
        self.sweep("first sightings", firsts, cores, 2, *SMALL_BANKS)
        store = Store(self.folder / "store" / RECORDED_BANKS, Home(self.folder / "home"))
        recorded = [store.load(name).bank for name in firsts]
        names = [self.generate(number, drifted=True) for number in range(count)]
        for number, name in list(enumerate(names))[FAMILIES:]:
            bank = recorded[number % FAMILIES]
            own = json.loads(json.dumps([bank.launch.command, bank.launch.mounts]).replace(bank.name, name))
            launch = replace(bank.launch, command=tuple(own[0]), mounts=tuple(own[1]))
            store.save(name, launch, bank.recording, bank.fixture, lifetime=timedelta(days=1))
        return names

    def prepare_corpus(self, names: Sequence[str]) -> None:
        """Unchanged servers, against banks admitted at default settings."""
        store = Store(self.folder / "store", Home(self.folder / "home"))
        for name in names:
            bank = banks.admitted(name).bank()
            store.save(name, bank.launch, bank.recording, bank.fixture)
            program, *arguments = SERVERS[name].command()
            self.entries[name] = {"command": program, "args": arguments, "env": SERVERS[name].env}
            self.expected[name] = "accepted"

    def record_corpus(self, names: Sequence[str], cores: Sequence[int]) -> list[Measured]:
        """A first and a second night, at default settings."""
        copies = {f"new-{name}": self.entries[name] for name in names}
        self.entries |= copies
        failing = {"new-git": "error"}  # It needs a repository, and a sweep has only the default fixture.
        self.expected |= dict.fromkeys(copies, "recorded") | failing
        first = self.sweep("corpus, first sightings", list(copies), cores, 1)
        self.expected |= dict.fromkeys(copies, "accepted") | failing
        return [first, self.sweep("corpus, the night after", list(copies), cores, 1)]

    def sweep(
        self, label: str, names: Sequence[str], cores: Sequence[int], concurrency: int, *options: str
    ) -> Measured:
        """One worker for each core. Redis and the orchestrator get no core of their own.

        What a sweep of no servers costs, which is mostly imports, is taken off the orchestrator's time.
        """
        with self._fleet(cores, concurrency) as url, redis.Redis.from_url(url) as broker:
            command = [PROBEID, "census", "--json", "--broker", url, *options]
            start_up = min(self._watch([*command, "--config", self._skipped()])[1] for _ in range(3))
            before, machine, began = broker.info(), _busy_seconds(), time.monotonic()
            output, cpu_seconds, peak = self._watch([*command, "--config", str(self._config(names))])
            seconds, machine, after = time.monotonic() - began, _busy_seconds() - machine, broker.info()
        servers = json.loads(output)["servers"]
        undecided = [one for one in servers if one["verdict"] == "inconclusive"]
        right = [one for one in servers if one["verdict"] == self.expected[one["name"]]]
        others = [
            one for one in servers if one["verdict"] not in ("inconclusive", self.expected[one["name"]])
        ]

        def grown(*fields: str) -> float:
            return float(sum(after[field] - before[field] for field in fields))

        measured = Measured(
            label=label,
            servers=len(servers),
            seconds=seconds,
            right=len(right),
            inconclusive=len(undecided),
            wrong=[f"{one['name']}: {one['verdict']}: {one['reason']}" for one in others],
            calls=sum(tool["calls"] for one in servers for tool in one["tools"]),
            short_draws=sum(bool(one["short_draws"]) for one in servers),
            orchestrator_cpu_seconds=cpu_seconds - start_up,
            orchestrator_peak_mib=peak,
            redis_cpu_seconds=grown("used_cpu_sys", "used_cpu_user"),
            redis_traffic_kib=grown("total_net_input_bytes", "total_net_output_bytes") / 1024,
            redis_peak_mib=after["used_memory_peak"] / 2**20,
            machine_cpu_seconds=machine - start_up,
        )
        print(
            f"{label}: {seconds:.1f} s, {dict(Counter(one['verdict'] for one in servers))}", file=sys.stderr
        )
        self.results.append(measured)
        RESULTS.parent.mkdir(parents=True, exist_ok=True)
        RESULTS.write_text(json.dumps([asdict(result) for result in self.results], indent=1))
        return measured

    def _config(self, names: Sequence[str]) -> Path:
        path = self.folder / "mcp.json"
        path.write_text(json.dumps({"mcpServers": {name: self.entries[name] for name in names}}))
        return path

    def _skipped(self) -> str:
        """A config whose one server is remote, and so is not run."""
        path = self.folder / "skipped.json"
        path.write_text(json.dumps({"mcpServers": {"skipped": {"url": "https://mcp.example.invalid"}}}))
        return str(path)

    @contextmanager
    def _fleet(self, cores: Sequence[int], concurrency: int) -> Iterator[str]:
        mounts = [f"--allow-mount={path}" for path in (self.code, CACHE) if path.exists()]
        with ExitStack() as stack:
            stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
            os.sched_setaffinity(0, cores)
            stack.enter_context(redirect_stderr(StringIO()))  # The logs of a clean shutdown.
            url = stack.enter_context(fleet.redis_server(self.folder))
            for _ in cores:
                stack.enter_context(fleet.worker(url, "--admit", "--concurrency", concurrency, *mounts))
            yield url

    def _watch(self, command: Sequence[str]) -> tuple[bytes, float, float]:
        """Its output, CPU seconds and peak MiB. `ru_maxrss` would not do: it starts from the parent's."""
        peak = 0.0
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(command, stdout=output, env=self.env, cwd=self.folder)
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                with suppress(IndexError):
                    peak = (
                        int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
                        / 1024
                    )
                time.sleep(0.1)
            process.returncode = ended[1]
            output.seek(0)
            return output.read(), ended[2].ru_utime + ended[2].ru_stime, peak


def _busy_seconds() -> float:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def print_table(results: Sequence[Measured]) -> None:
    """The columns from Calls on are for each server."""
    print(
        "| Sweep | Servers | Right, inconclusive, wrong | Short draws | Seconds | Orchestrator MiB ", end=""
    )
    print(
        "| Redis MiB | Calls | Worker ms | Orchestrator ms | Redis ms | Redis KiB |\n|---" + "|--:" * 11 + "|"
    )
    for one in results:
        costs = (one.worker_cpu_seconds, one.orchestrator_cpu_seconds, one.redis_cpu_seconds)
        cells = (
            *(one.label, f"{one.servers:,}", f"{one.right}, {one.inconclusive}, {len(one.wrong)}"),
            f"{one.short_draws:,}",
            *(f"{one.seconds:.1f}", f"{one.orchestrator_peak_mib:.0f}", f"{one.redis_peak_mib:.1f}"),
            f"{one.calls / one.servers:,.0f}",
            *(f"{1000 * cost / one.servers:,.1f}" for cost in costs),
            f"{one.redis_traffic_kib / one.servers:,.0f}",
        )
        print(f"| {' | '.join(cells)} |")


def print_capacity(results: Sequence[Measured]) -> None:
    """A part that spends c seconds on a server while workers spend w is busy with w/c worker cores."""
    print("\n| Sweep | Worker cores one orchestrator feeds | Servers an hour ", end="")
    print("| Worker cores one Redis feeds | Servers an hour |\n|---" + "|--:" * 4 + "|")
    for one in results:
        costs = (one.orchestrator_cpu_seconds, one.redis_cpu_seconds)
        cells = (f"{one.worker_cpu_seconds / c:,.0f} | {3600 * one.servers / c:,.0f}" for c in costs)
        print(f"| {one.label} | {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=1000, help="in the large sweep; the small has a tenth")
    parser.add_argument("--corpus", nargs="*", choices=SERVERS, default=list(SERVERS), help="none skips it")
    options = parser.parse_args()
    two = sorted(os.sched_getaffinity(0))[:2]
    if len(two) < 2 or options.servers < FAMILIES or not shutil.which("redis-server"):
        parser.error(f"this needs two cores, redis-server, and {FAMILIES} servers or more")

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        names = bench.prepare_generated(options.servers, two)
        tenth = names[: len(names) // 10]
        small = bench.sweep("2 workers × 4", tenth, two, 4, *IN_FULL)
        large = bench.sweep("2 workers × 4", names, two, 4, *IN_FULL)
        nightly = bench.sweep("2 workers × 4, the night after", names, two, 4)
        # With one process, a worker often waits for a server to fall quiet. Four keep its core busy.
        busy = bench.sweep("1 worker × 4", tenth, two[:1], 4, *IN_FULL).seconds / small.seconds
        waiting = bench.sweep("1 worker × 1", tenth, two[:1], 1, *IN_FULL).seconds
        waiting /= bench.sweep("2 workers × 1", tenth, two, 1, *IN_FULL).seconds
        derived = [bench.results[0], large, nightly]
        if options.corpus:
            bench.prepare_corpus(options.corpus)
            derived.append(bench.sweep("corpus, 2 workers × 1", options.corpus, two, 1))
            derived += bench.record_corpus(options.corpus, two)

    print_table(bench.results)
    print(f"\nTen times the servers: {large.seconds / small.seconds:.2f} times the time, ", end="")
    print(f"{large.orchestrator_peak_mib / small.orchestrator_peak_mib:.2f} times the orchestrator's memory.")
    print(f"Two workers against one: {waiting:.2f} times with one process each, {busy:.2f} with four.")
    print_capacity(derived)
    wrong = [line for one in bench.results for line in one.wrong]
    print(*wrong, sep="\n")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
