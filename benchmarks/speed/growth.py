"""Time and peak memory of `verify --full` at ten times the entries, the answer size and the tools."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.timing import PROBEID, Row, median_seconds, process
from tests.support.toy import toy

SOURCE = """
def table(seed: int):
    return [{{"row": row, "value": seed * row % 9973}} for row in range({rows})]

for number in range({tools}):
    tool(table, name=f"table{{number}}")
"""
BASE = {"entries": 200, "rows": 40, "tools": 4}


def tenfold() -> Iterator[Row]:
    seconds, memory = _measure(**BASE)
    for grown, words in (("entries", "entries"), ("rows", "answer size"), ("tools", "tools")):
        more_seconds, more_memory = _measure(**BASE | {grown: 10 * BASE[grown]})
        yield Row(f"Ten times the {words}: time", more_seconds, seconds)
        yield Row(f"Ten times the {words}: peak memory", more_memory, memory, "MiB")


def _measure(entries: int, rows: int, tools: int) -> tuple[float, float]:
    with TemporaryDirectory() as folder:
        env = {"PROBEID_HOME": str(Path(folder, "home")), "PROBEID_STORE": str(Path(folder, "store"))}
        server = toy(folder, SOURCE.format(rows=rows, tools=tools))
        process(PROBEID, "admit", "tables", f"--probes={entries}", "--", *server, env=env)()
        verify = process(PROBEID, "verify", "tables", "--full", "--depth=0", env=env)
        return median_seconds([verify], rounds=3)[0], verify()
