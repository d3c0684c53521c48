"""Prints docs/limits.md from probeid/limits.py, so that each limit and its reason are written once."""

import re
from pathlib import Path

from probeid import limits

INTRODUCTION = """\
# Limits

Every limit is named in `probeid/limits.py`, from which `scripts/limits_page.py` writes this page.
A server that passes one gives an observation such as `garbage` or `timeout`.
A file that passes one is refused with an error that names it."""


def amount(name: str) -> str:
    value = getattr(limits, name)
    for unit, size in (("MiB", limits.MIB), ("KiB", limits.KIB)):
        if name.endswith("_BYTES") and value % size == 0:
            return f"{value // size:,} {unit}"
    return f"{value:,g}" if isinstance(value, float) else f"{value:,}"


def main() -> None:
    print(INTRODUCTION)
    for section in Path(limits.__file__).read_text().split("\n\n# ")[1:]:
        heading, *lines = section.splitlines()
        title, _, remark = heading.partition(". ")
        print(f"\n## {title}\n" + (f"\n{remark}\n" if remark else ""))
        print("| Limit | Value | Note |\n|---|---|---|")
        for line in lines:
            if found := re.fullmatch(r"([A-Z_]+) = .*?(?:  # (.*))?", line):
                print(f"| `{found[1]}` | {amount(found[1])} | {found[2] or ''} |")


if __name__ == "__main__":
    main()
