"""Options that several commands share. Each group arrives at the command as one value."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, get_args

import click
from click.core import ParameterSource

from probeid.model.launch import SandboxName

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE_TO_WRITE = click.Path(dir_okay=False, path_type=Path)
SECONDS = click.FloatRange(0, min_open=True)


@dataclass(frozen=True)
class Option:
    """A decorator that adds one option to a command, and the name that its value goes by."""

    name: str
    add: Decorator

    def __call__(self, command: Command) -> Command:
        return self.add(command)


def gathered(into: str, build: Callable[..., object], *options: Option) -> Decorator:
    """Adds the options, and passes `build(**their values)` to the command as `into`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_group(**values: Any) -> Any:
            group = build(**{one.name: values.pop(one.name) for one in options})
            return command(**values, **{into: group})

        decorated: Command = with_group
        for add in reversed(options):
            decorated = add(decorated)
        return decorated

    return decorate


def option(flag: str, text: str, name: str = "", **settings: Any) -> Option:
    """`text` is its help. Its value goes by the flag's name, unless it has another."""
    name = name or flag.removeprefix("--").replace("-", "_")
    return Option(name, click.option(flag, name, help=text, show_default="default" in settings, **settings))


def repeated(flag: str, metavar: str | None, text: str, name: str = "", **settings: Any) -> Option:
    return option(flag, f"{text} Repeats.", name, multiple=True, metavar=metavar, **settings)


def _open_store(folder: Path) -> object:
    from probeid_orchestrator.store import Home, Store

    return Store(folder, Home.default())


store_option = gathered(
    "store",
    _open_store,
    option(
        "--store",
        "Folder of banks and run history.",
        "folder",
        type=click.Path(file_okay=False, path_type=Path),
        envvar="PROBEID_STORE",
        metavar="DIR",
        default=".probeid",
        show_envvar=True,
    ),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on stdout.")
broker_option = option(
    "--broker",
    "Run on Celery workers, through this Redis.",
    metavar="URL",
    envvar="PROBEID_BROKER",
    show_envvar=True,
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")

TOOLS = repeated("--tool", "NAME", "Only this tool.", "tools")
TIMEOUT = option(
    "--timeout", "For each call. Default: learned at admission.", type=SECONDS, metavar="SECONDS"
)
SEED = option("--seed", "Make the run repeatable, and so predictable. For tests.", type=int, metavar="N")
SANDBOX = option(
    "--sandbox",
    "How the server is isolated. Default: the best available, never none.",
    type=click.Choice(get_args(SandboxName)),
)


def store_words() -> tuple[str, ...]:
    """What a command that is printed needs, to find the store that this one was given."""
    context = click.get_current_context()
    is_typed = context.get_parameter_source("folder") == ParameterSource.COMMANDLINE
    return (f"--store={context.params['folder']}",) if is_typed else ()


def bank_names(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    """Shell completion for an argument that names a bank. Shells insert the name unquoted."""
    import shlex

    from probeid_orchestrator.store import Home, Store

    store = Store(Path(context.params.get("folder") or ".probeid"), Home.default())
    return [name for name in store.names() if name.startswith(begun) and shlex.quote(name) == name]
