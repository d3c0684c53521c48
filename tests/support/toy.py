"""Writes small MCP servers for tests."""

import sys
import textwrap
from pathlib import Path

RUNTIME = Path(__file__).with_name("toy_runtime.py").read_text()


def toy(folder, source, name="server"):
    """Returns the command of a one-file server whose tools are the `@tool` functions in `source`.

    A tool returns text, a value that is sent as JSON text, or a whole result with `content`; an exception
    becomes an `isError` result. The source may also edit `DEFINITIONS` and `METHODS`.
    """
    script = Path(folder) / name / "server.py"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f"{RUNTIME}\n{textwrap.dedent(source)}\nserve()\n")
    return [str(Path(sys.base_prefix) / "bin" / f"python3.{sys.version_info.minor}"), "-S", str(script)]
