"""What `wrap` and `unwrap` make of an entry, given this installation of ProbeID."""

import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from probeid.errors import ProbeIDError
from probeid.model.values import JsonObject
from probeid_orchestrator.configs.documents import ConfigEntry
from probeid_orchestrator.configs.entry_context import EntryContext
from probeid_orchestrator.configs.fields import Fields, read_fields
from probeid_orchestrator.configs.wrap.wrapping import AS_MODULE, ProxyCommand, as_wrapped, unwrap, wrap

# With one of these set for the server, the `probeid` script would load the server's modules.
_MOVES_PYTHON = ("PYTHONPATH", "PYTHONHOME")


def wrapped(config: Path, entry: ConfigEntry, store: Path, home: Path, observe: bool) -> JsonObject:
    """An entry that is wrapped already is brought up to date, and keeps the options that the user added."""
    written: JsonObject = entry.fields
    options = ["--observe"] * observe
    if earlier := as_wrapped(read_fields(written)):
        written = unwrap(written, earlier)
        options += [word for word in earlier.other_options if word not in ("--observe", "--oauth")]
    fields, context = read_fields(written), EntryContext(config, entry)
    names = [*fields.env, *fields.passed_variables]
    with suppress(ProbeIDError):  # The client will say so if the file is still missing.
        names += context.env_file(fields)
    # A client that is started from the desktop knows nothing of the shell's variables.
    moved = any(os.environ.get(name) for name in ("PROBEID_HOME", "XDG_CONFIG_HOME"))
    proxy = ProxyCommand(
        (sys.executable, *AS_MODULE) if set(names) & set(_MOVES_PYTHON) else _own_program(),
        ("--store", str(store.absolute()), *options),
        {"PROBEID_HOME": str(home.absolute())} if moved else {},
    )
    return wrap(written, entry.name, proxy, context.words(fields), dict.fromkeys(names))


def unwrapped(entry: ConfigEntry) -> JsonObject:
    written: JsonObject = entry.fields
    found = isinstance(written, dict) and "command" in written and as_wrapped(read_fields(written))
    return unwrap(written, found) if found else written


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


def _own_program() -> tuple[str, ...]:
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        if (script := Path(sysconfig.get_path("scripts", scheme), "probeid")).is_file():
            return (str(script),)
    return (sys.executable, *AS_MODULE)
