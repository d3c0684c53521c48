"""Runs the installed `probeid` command as a user would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PROBEID = str(Path(sys.executable).with_name("probeid"))
PYTHON = str(Path(sys.executable).resolve())
RELAY = Path(__file__).with_name("relay") / "relay.py"


def relayed(how, command):
    return [PYTHON, "-S", str(RELAY), how, *command]


@dataclass
class Workspace:
    """A project folder with a store and a home of its own."""

    folder: Path

    @property
    def env(self):
        return os.environ | {
            "PROBEID_HOME": str(self.folder / "home"),
            "PROBEID_STORE": str(self.folder / "store"),
        }

    def run(self, *args, code=0):
        done = subprocess.run(
            [PROBEID, *map(str, args)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, command, *args, code=0):
        return json.loads(self.run(command, "--json", *args, code=code).stdout)

    def config(self, **commands):
        servers = {name: {"command": words[0], "args": words[1:]} for name, words in commands.items()}
        path = self.folder / "mcp.json"
        path.write_text(json.dumps({"mcpServers": servers}))
        return path

    def stored(self):
        return {path: path.read_bytes() for path in (self.folder / "store").rglob("*") if path.is_file()}


def tools_of(report):
    (server,) = report["servers"]
    return {tool["name"]: tool for tool in server["tools"]}
