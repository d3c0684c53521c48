"""The client of the TypeScript SDK, installed on first use."""

import json
import subprocess
from pathlib import Path

from benchmarks.corpus import CorpusServer

_PINS = ("@modelcontextprotocol/client@2.6.0", "zod@4.6.7")
_SCRIPT = Path(__file__).with_name("ts_client.mjs")


def ts_session(command, env, generation, calls):
    """Everything that the client learns of the server."""
    (program,) = CorpusServer("ts-client", "npm", _PINS, "none", (), {}).command()
    plan = json.dumps({"command": command, "env": env, "generation": generation, "calls": calls})
    words = ["node", "--input-type=module", "--eval", _SCRIPT.read_text()]
    done = subprocess.run(words, input=plan, cwd=Path(program).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
