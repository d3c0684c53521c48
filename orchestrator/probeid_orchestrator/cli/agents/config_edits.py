"""What `wrap` and `unwrap` share: choosing entries, saying what changes, and saving it."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn

import click

from probeid.errors import UsageError
from probeid.model.launch import Launch
from probeid.model.values import JsonObject
from probeid_orchestrator.cli.options.configured import config_paths, shown
from probeid_orchestrator.configs.documents import ConfigEntry
from probeid_orchestrator.configs.fields import read_fields
from probeid_orchestrator.configs.names import bank_names_in
from probeid_orchestrator.configs.wrap.editing import EditableConfig
from probeid_orchestrator.configs.wrap.proxy_setup import names_of
from probeid_orchestrator.reports.formats.json import document
from probeid_orchestrator.reports.text import printable
from probeid_orchestrator.store import Store

_Change = Callable[[Path, ConfigEntry], JsonObject]

dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")


@dataclass
class Edits:
    """The changes to some configs, all worked out before any is written."""

    as_json: bool
    files: list[tuple[EditableConfig, bytes]] = field(default_factory=list)
    changes: list[dict[str, str]] = field(default_factory=list)
    failures: list[dict[str, str | None]] = field(default_factory=list)
    saved: list[dict[str, str]] = field(default_factory=list)

    def plan(self, config: EditableConfig, entries: list[ConfigEntry], change: _Change) -> None:
        changes = {}
        for entry in entries:
            try:
                new = change(config.path, entry)
                if new != entry.fields:
                    fields = read_fields(new)
                    launch = shown(Launch((fields.program, *fields.arguments), fields.url, fields.env))
                    self.say(f"{config.path}: {entry.name} → {launch}")
                    changes[entry.keys] = new
                    self.changes.append({"config": str(config.path), "name": entry.name, "launch": launch})
            except UsageError as error:
                self.fail(config.path, entry.name, f"{config.path}: {entry.name} is left as it is. {error}")
        if changes:
            self.files.append((config, config.edited(changes)))

    def say(self, line: str) -> None:
        click.echo(printable(line), err=self.as_json)

    def fail(self, config: Path, name: str | None, reason: str) -> None:
        click.echo(printable(reason), err=True)
        self.failures.append({"config": str(config), "name": name, "reason": reason})

    def save(self, ask: bool) -> None:
        if ask and not sys.stdin.isatty():
            raise UsageError("Give --yes to edit these files, or name them with --config.")
        if ask and not click.confirm("Edit these files?", err=True):
            raise UsageError("Nothing was changed.")
        for config, content in self.files:
            backup = config.save(content)
            self.saved.append({"config": str(config.path), "backup": str(backup)})
            self.say(f"Saved {config.path}. The earlier file is {backup}.")
        self.say("Restart the client. A backup holds the same credentials as its config.")

    def finish(self, **more: object) -> NoReturn:
        """`more` goes into the JSON document."""
        if self.as_json:
            told = {"changes": self.changes, "saved": self.saved, "failures": self.failures}
            click.echo(document({"schema": "probeid.edits/1", **told, **more}), nl=False)
        raise click.exceptions.Exit(UsageError.exit_code if self.failures else 0)


def edit_configs(
    configs: Sequence[Path],
    names: Sequence[str],
    change: _Change,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    store: Store | None = None,
) -> Edits:
    """With a `store`, each entry is named as its bank there is."""
    edits, seen, paths = Edits(as_json), set[str](), config_paths(configs)
    banks = bank_names_in(paths, store, names) if store else {}
    for path in paths:
        try:
            config = EditableConfig(path)
            entries = [replace(one, bank=banks.get((path, one.keys))) for one in config.entries]
            chosen = [one for one in entries if not names or names_of(one) & set(names)]
            seen |= {name for one in chosen for name in names_of(one)}
            edits.plan(config, chosen, change)
        except UsageError as error:
            if configs:
                raise
            edits.fail(path, None, str(error))
    if missing := set(names) - seen:
        raise UsageError(f"There is no server named {min(missing)!r} in the configs.")
    if not edits.files:
        edits.say("There is nothing to change.")
    elif dry_run:
        edits.say("Nothing was written.")
    else:
        edits.save(ask=not configs and not yes)
    return edits
