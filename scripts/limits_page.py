"""Prints docs/limits.md from the two `limits` modules, so that each limit and its reason are written once."""

import re
from pathlib import Path
from types import ModuleType

from probeid import limits
from probeid_sandbox import limits as sandbox_limits

INTRODUCTION = """\
# Limits

`scripts/limits_page.py` writes this page from `probeid/limits.py`, and its last list from the sandbox's.
A server that passes one gives an observation such as `garbage` or `timeout`.
A file that passes one is refused with an error that names it.
The bounds on ProbeID's own work are only in the source."""
# These bound ProbeID's own searches, so no server or file can pass them.
SEARCHES = (
    "Gates",
    "Admission",
    "Making up probes",
    "Replies to a server's requests",
    "First guesses at a reply",
    "Comparing two versions",
)


def amount(module: ModuleType, name: str) -> str:
    value = getattr(module, name)
    for unit, size in (("MiB", limits.MIB), ("KiB", limits.KIB)):
        if name.endswith("_BYTES") and value % size == 0:
            return f"{value // size:,} {unit}"
    return f"{value:,g}" if isinstance(value, float) else f"{value:,}"


def print_lists(module: ModuleType) -> None:
    for section in Path(module.__file__).read_text().split("\n\n# ")[1:]:
        heading, *lines = section.splitlines()
        title, _, remark = heading.partition(". ")
        if title in SEARCHES:
            continue
        print(f"\n## {title}\n" + (f"\n{remark}\n" if remark else ""))
        for row in filter(None, (re.fullmatch(r"([A-Z_]+) = .*?(?:  # (.*))?", line) for line in lines)):
            print(f"- `{row[1]}`: {amount(module, row[1])}. {row[2] or ''}".rstrip())


if __name__ == "__main__":
    print(INTRODUCTION)
    print_lists(limits)
    print_lists(sandbox_limits)
