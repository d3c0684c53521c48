"""Follows a check that found changed code with a comparison of the two versions."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from probeid.bank.waivers import for_tools
from probeid.errors import CodeGoneError, ProbeIDError
from probeid.launchers import parse
from probeid.model.report import ServerReport, Waiver
from probeid.updates.combined import combined
from probeid_orchestrator.engine.executors.interface import Executor
from probeid_orchestrator.events import Listener, ignore
from probeid_orchestrator.operations.compare import CompareOptions, Update, compare_versions
from probeid_orchestrator.store import Store


def has_changed_code(verified: ServerReport) -> bool:
    return verified.verdict != "error" and verified.code is not None and verified.code.state == "different"


def with_comparison(
    verified: ServerReport,
    update: Update,
    store: Store,
    options: CompareOptions,
    executor: Executor,
    listener: Listener = ignore,
    waivers: Sequence[Waiver] = (),
    *,
    will_retry: Callable[[ProbeIDError], bool] = lambda _: False,
) -> ServerReport:
    """A comparison that fails accepts nothing, since a publisher could withdraw the old release to that end.

    A local project's old code is gone after any edit in place, so there the bank's verdict stands.
    """
    assert update.stored is not None
    try:
        compared = compare_versions(update, store, options, executor, listener)
        return combined(verified, compared, for_tools(waivers, update.stored.bank.recording))
    except ProbeIDError as error:
        if will_retry(error):
            raise
        report = replace(verified, warnings=(*verified.warnings, f"The versions were not compared. {error}"))
        is_local = isinstance(error, CodeGoneError) and not parse(update.stored.bank.launch.command)
        if is_local or verified.verdict != "accepted":
            return report
        reason = f"it matches its bank, but could not be run beside the admitted version: {error.cause}"
        return replace(report, verdict="inconclusive", reason=reason)
