"""The delay that the proxy adds to a call, beside a bare relay's: `python -m benchmarks.proxy_delay`."""

import argparse
import os
import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median

from benchmarks.agent import Agent, text_of
from benchmarks.proxied import PYTHON, Proxied, save

ROUNDS, CALLS_PER_ROUND, WARM_UP_CALLS = 100, 50, 2000

# Copies bytes both ways and looks at none of them.
BARE_RELAY = """
import os, subprocess, sys, threading
server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
def copy(source, sink):
    while data := os.read(source, 65536):
        os.write(sink, data)
    server.terminate()
threading.Thread(target=copy, args=(0, server.stdin.fileno()), daemon=True).start()
copy(server.stdout.fileno(), 1)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the bank here, and reuse it")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        server = Proxied("everything", (parser.parse_args().folder or Path(scratch)).absolute())
        server.admit()
        agents = {
            "direct": stack.enter_context(server.direct()),
            "bare relay": stack.enter_context(server.direct([PYTHON, "-c", BARE_RELAY])),
            "proxy": stack.enter_context(server.proxied()),
        }
        for agent in agents.values():
            timed(agent, WARM_UP_CALLS)
        times: dict[str, list[float]] = {name: [] for name in agents}
        for _ in range(ROUNDS):
            for name in random.sample(list(agents), len(agents)):
                times[name] += timed(agents[name], CALLS_PER_ROUND)
        probes = len(server.events("probe"))
    medians = {name: median(microseconds) for name, microseconds in times.items()}
    ratio = (medians["proxy"] - medians["direct"]) / (medians["bare relay"] - medians["direct"])
    for name, microseconds in times.items():
        added = medians[name] - medians["direct"]
        print(f"{name:11} median {medians[name]:5.0f} µs ({added:+4.0f}), mean {fmean(microseconds):5.0f} µs")
    print(
        f"The proxy adds {ratio:.2f} times a bare relay's delay, with {probes} live probes among the calls."
    )
    save("proxy-delay", {"medians": medians, "ratio": ratio, "probes": probes, "load": os.getloadavg()[0]})


def timed(agent: Agent, calls: int) -> list[float]:
    microseconds = []
    for number in range(calls):
        began = time.perf_counter()
        result = agent.call("get-sum", {"a": number, "b": 1})
        microseconds.append((time.perf_counter() - began) * 1e6)
        if not text_of(result).endswith(f" {number + 1}."):
            raise RuntimeError(f"a call went wrong: {result}")
    return microseconds


if __name__ == "__main__":
    main()
