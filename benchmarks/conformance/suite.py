"""The suite and the Python SDK's server for it, installed at exact pins on first use."""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path
from typing import TypeAlias

from benchmarks.corpus import CACHE, CorpusServer
from probeid_workers.protocol.versions import STATELESS_VERSION

_SUITE = CorpusServer(
    "conformance", "npm", ("@modelcontextprotocol/conformance@0.2.0-alpha.12",), "conformance", (), {}
)
_SDK_VERSION = "2.4.1"
_SDK = CorpusServer("conformance-server", "pypi", (f"mcp=={_SDK_VERSION}", "click"), "python", (), {})
_SOURCE = f"mcp-{_SDK_VERSION}/examples/servers/everything-server/mcp_everything_server/server.py"
_ON_STDIO = "from reference import mcp\n\nmcp.run()\n"

# How often each check of each scenario ended in each status.
Results: TypeAlias = dict[str, Counter[tuple[str, str]]]


def install() -> tuple[list[str], list[str]]:
    """The server's command for stdio, and the one for HTTP, which wants a `--port`."""
    _SUITE.installed()
    (python,), folder = _SDK.command(), CACHE / f"conformance-source-{_SDK_VERSION}"
    if not (folder / "on_stdio.py").exists():
        with tempfile.TemporaryDirectory() as scratch:  # Only the SDK's source archive holds the server.
            download = ["download", "--quiet", "--no-deps", "--no-binary=mcp", f"--dest={scratch}"]
            subprocess.run([sys.executable, "-m", "pip", *download, _SDK.pins[0]], check=True)
            with tarfile.open(next(Path(scratch).iterdir())) as archive:
                source = archive.extractfile(_SOURCE)
                assert source
                folder.mkdir(exist_ok=True)
                (folder / "reference.py").write_bytes(source.read())
        (folder / "on_stdio.py").write_text(_ON_STDIO)
    return [python, str(folder / "on_stdio.py")], [python, str(folder / "reference.py")]


def run(url: str, revision: str, folder: Path) -> Results:
    """Every scenario that the revision names. The suite's own records go to `folder`."""
    words = [
        *_SUITE.command(),
        "server",
        f"--url={url}",
        f"--requirements={revision}",
        f"--output-dir={folder}",
    ]
    done = subprocess.run(words, capture_output=True, text=True)
    results: Results = {}
    for path in sorted(folder.glob("*/checks.json")):
        scenario = path.parent.name.removeprefix("server-").rsplit("-", 6)[0]  # It ends in the time.
        checks = json.loads(path.read_text())
        results[scenario] = Counter((one["id"], one["status"]) for one in checks if one["status"] != "INFO")
    if not results:
        raise SystemExit(f"The suite did not run; it needs Node 22 or newer.\n{done.stderr}")
    return results


def client_scenarios() -> dict[str, list[str]]:
    """Each with its last revision in either generation. An extension has none, and runs in the newest."""
    done = subprocess.run([*_SUITE.command(), "list", "--client"], capture_output=True, text=True)
    scenarios = {}
    for name, tags in re.findall(r"- (\S+) \[(.*)\]", done.stdout):
        revisions = re.findall(r"[\d-]{10}", tags) or [STATELESS_VERSION]
        scenarios[name] = list({one >= STATELESS_VERSION: one for one in sorted(revisions)}.values())
    if not scenarios:
        raise SystemExit(f"The suite did not run; it needs Node 22 or newer.\n{done.stderr}")
    return scenarios


def run_client(command: str, scenario: str, revision: str, folder: Path) -> list[str]:
    """What is wrong with the client that `command` starts."""
    folder.mkdir(parents=True, exist_ok=True)
    records = Path(tempfile.mkdtemp(prefix=f"{revision}-", dir=folder))
    words = [f"--command={command}", f"--scenario={scenario}", f"--spec-version={revision}"]
    done = subprocess.run(
        [*_SUITE.command(), "client", *words, "--timeout=120000", f"--output-dir={records}"],
        capture_output=True,
    )
    checks = [one for path in records.rglob("checks.json") for one in json.loads(path.read_text())]
    faults = [f"{one['id']} {one['status']}" for one in checks if one["status"] in ("FAILURE", "WARNING")]
    if not any(one["status"] == "SUCCESS" for one in checks):
        faults.append("no check succeeded")
    return faults or ([f"the suite exited with code {done.returncode}"] if done.returncode else [])
