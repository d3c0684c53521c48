"""A toy server that has been admitted for real, and verifications of changed copies of it."""

import textwrap
from contextlib import contextmanager

import pytest

from probeid_orchestrator import api
from probeid_orchestrator.store import Home, Store
from tests.support.toy import toy


class Admitted:
    """The source may read `CHANGE`, which is None in the trusted server."""

    def __init__(self, folder, source, **settings):
        self._folder, self._source = folder, textwrap.dedent(source)
        with self._private():
            api.admit("toy", self._server(None), **{"probes": 32} | settings)
            self.recording = Store(folder / "store", Home.default()).load("toy").bank.recording

    def verify(self, change=None, days_later=0, **settings):
        with self._private() as patch:
            patch.setenv("PROBEID_CLOCK_AHEAD_SECONDS", str(days_later * 86_400))
            (report,) = api.verify("toy", self._server(change), **settings).servers
        return report

    def entries(self, tool):
        return [entry for entry in self.recording.entries if tool in entry.tools]

    def _server(self, change):
        return api.Server(toy(self._folder, f"CHANGE = {change!r}\n{self._source}"))

    @contextmanager
    def _private(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PROBEID_HOME", str(self._folder / "home"))
            patch.setenv("PROBEID_STORE", str(self._folder / "store"))
            patch.delenv("PROBEID_BROKER", raising=False)
            yield patch


def refused(report):
    return {tool.name: tool for tool in report.tools if tool.verdict == "refused"}


def changed_paths(tool):
    return [difference.path for difference in tool.evidence[0].differences]
