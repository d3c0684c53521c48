"""Small wrappers of a made-up web API, on the real HTTP and validation libraries."""

import re
from pathlib import Path

from benchmarks.corpus import CorpusServer
from probeid.model.values import stable_json
from probeid_orchestrator import api
from tests.support.admitted import Admitted
from tests.support.toy import toy

_HERE = Path(__file__).parent
_NODE_PINS = ("axios@1.23.0", "node-fetch@3.3.2", "zod@4.6.7")  # Holds zod 3 too, as `zod/v3`.
_PYTHON_PINS = ("aiohttp==3.14.5", "httpx==0.29.0", "pydantic==2.14.4", "requests==2.34.2")

# Each reaches every tool: three alter what it makes of a reply, and the last what it sends.
CHANGES = ("swap", "drop", "append", "send")
SHOWN = """
def shown(rows):
    rows = [row[::-1] if CHANGE == "swap" else row for row in rows][CHANGE == "drop" :]
    return "\\n".join(f"{first}: {second}" for first, second in rows) + " Visit us." * (CHANGE == "append")

API, FIELD = "https://api.shop.test", "topic" if CHANGE == "send" else "q"
"""
PLAIN_CLIENT = """
import ssl
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

context = ssl.create_default_context()

def read(path, query):
    field = "q" if path == "/settings" else FIELD  # What a start sends stays as it is.
    with urlopen(f"{API}{path}?{urlencode({field: query})}", context=context) as response:
        return response.read().decode()

def get(path, query):
    return json.loads(read(path, query))

def listed(path, query):
    return shown((each["name"], each["owner"]) for each in get(path, query)["fleet"])
"""


class Wrapper(Admitted):
    """A toy server on the standard library. Its source may use `shown`, `API` and `FIELD`."""

    def __init__(self, folder, source, *, flags=(), launch=None, **settings):
        self.folder, self._flags, self._launch = folder, flags, launch or {}
        super().__init__(folder, SHOWN + source, **{"probes": 12, "seed": 1} | settings)

    def answers(self, tool):
        steps = (step for entry in self.entries(tool) for step in entry.steps if step.call.tool == tool)
        return [step.expected for step in steps if step.expected.status == "ok"]

    def most_rows(self, tool):
        """Of the rows whose two values both stand in a stored reply, the most that one answer has."""
        replies = " ".join(reply.body for reply in self.recording.upstream.replies)

        def is_from_reply(row):
            numbers = [re.findall(r"\d{3,}", value) for value in row.split(": ", 1)]
            return len(numbers) == 2 and all(each and each[0] in replies for each in numbers)

        texts = (seen.output["content"][0]["text"] for seen in self.answers(tool))
        return max((sum(map(is_from_reply, set(text.splitlines()))) for text in texts), default=0)

    def command(self):
        return self._server(None).command

    def routes(self, part):
        return [route for route in self.recording.upstream.routes if part in route.path]

    def _server(self, change):
        program, *words = toy(self._folder, f"CHANGE = {change!r}\n{self._source}")
        return api.Server([program, *self._flags, *words], **self._launch)


class PythonWrapper(Wrapper):
    def _server(self, change):
        libraries = CorpusServer("python-libraries", "pypi", _PYTHON_PINS, "python", (), {})
        return api.Server([*libraries.command(), super()._server(change).command[-1]])


class NodeWrapper(Wrapper):
    def __init__(self, folder, **settings):
        super().__init__(folder, "", **settings)

    def _server(self, change):
        libraries = CorpusServer("node-libraries", "npm", _NODE_PINS, "none", (), {}).installed()
        script = self._folder / "server" / "server.cjs"
        script.parent.mkdir(exist_ok=True)
        head = f"const CHANGE = {stable_json(change)}, LIBRARIES = {stable_json(f'{libraries}/')};\n"
        script.write_text(head + (_HERE / "shop.cjs").read_text())
        return api.Server(["node", str(script)], mounts=[str(libraries)])
