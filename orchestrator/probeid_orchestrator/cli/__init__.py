"""The `probeid` command. Each subcommand is the `command` of a module here, imported only when it is run."""

import gc
import importlib
import io
import os
import sys
from typing import Any

import click

from probeid.errors import ProbeIDError

INTERRUPTED = 130
_ALLOCATIONS_PER_COLLECTION = 50_000  # Imports and banks make many objects, and few cycles.

COMMANDS = {  # The folder of each, and what it does.
    "demo": ("setup", "See an acceptance, a refusal and a selection, on bundled servers."),
    "admit": ("banks", "Record and sign how a trusted server behaves."),
    "verify": ("checks", "Check that a server still behaves as admitted."),
    "compare": ("checks", "Run two versions side by side, on inputs aimed at what changed."),
    "audit": ("checks", "Verify every server in your MCP client configs."),
    "select": ("checks", "Pick the candidate that behaves as admitted, or abstain."),
    "proxy": ("agents", "Stand between an MCP client and a server, and let only verified tools through."),
    "census": ("fleet", "Sweep a registry or a config: record new servers, verify the rest."),
    "history": ("fleet", "Show each tool over time, or export that."),
    "show": ("banks", "Describe a bank: its coverage and its masks."),
    "diff": ("checks", "Explain the last refusal, by kind of change."),
    "replay": ("checks", "Put one case from a bank to a server again."),
    "waive": ("banks", "Let one tool differ until a date, with a reason."),
    "report": ("checks", "Render the last run as HTML, SARIF, JUnit, Markdown or JSON."),
    "wrap": ("agents", "Put the proxy in front of the servers in a client's config."),
    "unwrap": ("agents", "Take the proxy out of a client's config."),
    "keys": ("banks", "Export, trust, rotate and revoke signing keys."),
    "budget": ("setup", "Work out how many probes a margin needs."),
    "worker": ("fleet", "Run a Celery worker."),
    "doctor": ("setup", "Say what this machine can isolate, and how to get more."),
    "completion": ("setup", "Print the script that completes commands in your shell."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        folder, _ = COMMANDS[cmd_name]
        command: click.Command = importlib.import_module(f"{__name__}.{folder}.{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, text) for name, (_, text) in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        # click would import every command to read its help.
        names = [CompletionItem(name, help=text) for name, (_, text) in COMMANDS.items()]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [item for item in names if item.value.startswith(incomplete)] + options

    def invoke(self, ctx: click.Context) -> Any:
        # Left to click or Python, each of these would exit with 1, which means "refused".
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except ProbeIDError as error:
            _complain(str(error), error.detail)
            ctx.exit(error.exit_code)
        except (KeyboardInterrupt, click.Abort):
            _complain("interrupted")
            ctx.exit(INTERRUPTED)
        except OSError as error:
            _complain(str(error))
            ctx.exit(ProbeIDError.exit_code)
        except Exception as error:
            import traceback

            _complain(f"internal error ({type(error).__name__}); nothing was decided", traceback.format_exc())
            ctx.exit(ProbeIDError.exit_code)


def _complain(message: str, detail: str = "") -> None:
    from probeid_orchestrator.reports.text import printable

    print(f"probeid: {printable(message)}", file=sys.stderr)
    for line in detail.splitlines():
        print(f"  | {printable(line)}", file=sys.stderr)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="probeid", message="probeid %(version)s")
def probeid() -> None:
    """Check that an MCP server still behaves as it did when you trusted it."""


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        # Sandboxes and banks are UTF-8, and Python fixes at start how it encodes paths, words and variables.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal takes UTF-8.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        probeid(prog_name="probeid")
    finally:
        gc.freeze()  # Or Python would search every module and bank for cycles on its way out.
