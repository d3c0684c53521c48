"""Keeps a server from staying out of history by making its failure look like ours."""

from probeid.errors import CouldNotRunError
from probeid_orchestrator.history.database import History
from probeid_orchestrator.history.model import Run, ServerRecord


def save_lasting_failures(history: History, run: Run) -> None:
    """One that could not be run in the sweep before either is an error, if other servers can be run."""
    before = history.last_run(run.source, settled=True, before=run.id)
    if before is None or not history.tally(run.id, "verdict").keys() - {"error", "skipped"}:
        return
    cause = CouldNotRunError.cause
    errors = (record.name for record in history.of_run(before.id, "error") if record.cause == cause)
    failed_before = {*history.unchecked(before.id), *errors}
    with history.transaction():
        for name, problem in history.unchecked(run.id).items():
            if name in failed_before:
                history.execute("DELETE FROM claims WHERE run = ? AND name = ?", run.id, name)
                history.add(ServerRecord(run=run.id, name=name, verdict="error", reason=problem, cause=cause))
