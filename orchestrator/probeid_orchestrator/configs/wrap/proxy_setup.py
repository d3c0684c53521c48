"""What `wrap` and `unwrap` make of an entry, given this installation of ProbeID."""

import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from probeid.errors import ProbeIDError, UsageError
from probeid.model.values import JsonObject
from probeid_orchestrator.configs.dialects import in_common_form
from probeid_orchestrator.configs.documents import ConfigEntry
from probeid_orchestrator.configs.entry_context import EntryContext
from probeid_orchestrator.configs.fields import Fields, read_fields
from probeid_orchestrator.configs.places import is_among, managed_configs
from probeid_orchestrator.configs.wrap.oauth_flags import SECRET_FLAG, SECRET_VARIABLE
from probeid_orchestrator.configs.wrap.wrapping import (
    AS_MODULE,
    ProxyCommand,
    Wrapped,
    as_wrapped,
    unwrap,
    wrap,
)

# With one of these set for the server, the `probeid` script would load the server's modules.
_MOVES_PYTHON = ("PYTHONPATH", "PYTHONHOME")


def wrapped(config: Path, entry: ConfigEntry, store: Path, home: Path, observe: bool) -> JsonObject:
    """An entry that is wrapped already is brought up to date, and keeps the options that the user added."""
    written: JsonObject = entry.fields
    options = ["--observe"] * observe
    secret_variable = SECRET_VARIABLE
    if earlier := as_wrapped(read_fields(written)):
        written = unwrap(written, earlier)
        options += [word for word in earlier.other_options if word not in ("--observe", "--oauth")]
        secret_variable = (earlier.values(SECRET_FLAG) or [secret_variable])[-1]
    fields, context = read_fields(written), EntryContext(config, entry)
    _check_editable(config, context, fields)
    names = [*fields.env, *fields.passed_variables]
    with suppress(ProbeIDError):  # The client will say so if the file is still missing.
        names += context.env_file(fields)
    # A client that is started from the desktop knows nothing of the shell's variables.
    moved = any(os.environ.get(name) for name in ("PROBEID_HOME", "XDG_CONFIG_HOME"))
    proxy = ProxyCommand(
        (sys.executable, *AS_MODULE) if set(names) & set(_MOVES_PYTHON) else _own_program(),
        ("--store", str(store.absolute()), *options),
        {"PROBEID_HOME": str(home.absolute())} if moved else {},
        secret_variable,
    )
    return wrap(written, entry.name, proxy, context.words(fields), dict.fromkeys(names))


def unwrapped(entry: ConfigEntry) -> JsonObject:
    written: JsonObject = entry.fields
    return unwrap(written, found) if (found := _proxy_in(entry)) else written


def names_of(entry: ConfigEntry) -> set[str]:
    """What a user may call an entry: by its title, by its bank, or by the bank that its proxy has."""
    names = {entry.title, entry.name, replace(entry, bank=None).name}
    with suppress(UsageError):
        names |= {found.bank} if (found := _proxy_in(entry)) else set()
    return names


def is_own_proxy(program: tuple[str, ...], fields: Fields) -> bool:
    """Any program may call itself `probeid`. To look through another would vouch for what never ran."""
    if program[1:] != AS_MODULE and set(fields.env) & set(_MOVES_PYTHON):
        return False
    if program == ("probeid",) and "PATH" not in fields.env:
        return True
    found = shutil.which(os.path.expanduser(program[0]), path=fields.env.get("PATH"))  # noqa: PTH111
    if found is None:
        return False
    if program[1:]:
        return Path(found).parent == Path(sys.executable).parent and Path(found).samefile(sys.executable)
    return Path(found).samefile(_own_program()[0])


def _proxy_in(entry: ConfigEntry) -> Wrapped | None:
    has_command = isinstance(entry.fields, dict) and "command" in in_common_form(entry.fields)
    return as_wrapped(read_fields(entry.fields)) if has_command else None


def _check_editable(config: Path, context: EntryContext, fields: Fields) -> None:
    if context.is_for_windows(fields):
        raise UsageError(
            "Its client runs on Windows, and the proxy only in WSL: check it with `probeid audit`."
        )
    if context.plugin and context.plugin.is_installed:
        raise UsageError(
            f"The next update of {context.plugin.name} would remove the proxy: "
            "copy the entry into a config of your own, and wrap that."
        )
    if config.name == "plugin.json":
        raise UsageError("A plugin's manifest goes to other machines, where this proxy is not.")
    if is_among(config, managed_configs()):
        raise UsageError("The file is for every user of this machine, and your banks and keys are not.")


def _own_program() -> tuple[str, ...]:
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        if (script := Path(sysconfig.get_path("scripts", scheme), "probeid")).is_file():
            return (str(script),)
    return (sys.executable, *AS_MODULE)
