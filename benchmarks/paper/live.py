"""The call counts again, on a real sandboxed server, where calls run ahead of the reducer."""

from collections.abc import Sequence

from benchmarks.paper import SEEDS, responses
from benchmarks.paper.cases import Case
from benchmarks.paper.rules import SEQUENTIAL
from benchmarks.paper.tally import Tally
from probeid.stats.gates.settings import GateSettings
from probeid_orchestrator.engine.check import CheckOptions
from probeid_orchestrator.engine.executors import open_executor
from probeid_orchestrator.operations.verify import verify

_DRAWS = 10  # For each seed.


def call_counts(cases: Sequence[Case], tally: Tally) -> None:
    case, store = cases[0], responses.serializer_store()
    stored = store.load(case.server)
    settings = GateSettings(delta=SEQUENTIAL.delta, tolerance=SEQUENTIAL.tolerance)
    with open_executor() as executor:
        for setting, share in (("unchanged", 0), ("full drift", 1), ("quarter drift", 0.25)):
            for draw in range(_DRAWS * len(SEEDS)):
                subject = responses.python_serializer(str(share), str(draw))
                options = CheckOptions(settings, (case.tool,), depth=0, seed=draw)
                (server,) = verify(stored, subject, store, options, executor).servers
                right = server.verdict == ("refused" if share else "accepted")
                tally.add(case, setting, "verify, live", "right", right)
                if right:
                    tally.add(case, setting, "verify, live", "calls", sum(t.calls for t in server.tools))
