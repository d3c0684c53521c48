"""Progress bars on stderr, drawn from the run's events when stderr is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from probeid_orchestrator.events import Advanced, Event, Listener, ServerFinished, ignore
from probeid_orchestrator.reports.text import printable


@contextmanager
def progress_bars() -> Iterator[Listener]:
    if not sys.stderr.isatty():
        yield ignore
        return

    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    starting = bars.add_task("starting", total=None)
    tasks: dict[str, progress.TaskID] = {}

    def draw(event: Event) -> None:
        if isinstance(event, Advanced):
            if event.server not in tasks:
                bars.update(starting, visible=False)
                tasks[event.server] = bars.add_task("")
            description = printable(f"{event.server}: {event.stage}")
            bars.update(tasks[event.server], description=description, completed=event.done, total=event.total)
        elif isinstance(event, ServerFinished) and event.report.name in tasks:
            bars.remove_task(tasks.pop(event.report.name))

    with bars:
        yield draw
