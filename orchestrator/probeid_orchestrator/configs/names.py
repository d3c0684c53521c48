"""Which bank each configured server has, when several projects use one name.

The first to be admitted has the name itself. Another has `NAME@FOLDER`, after the end of its project's path,
which is the same in any clone. From then on the banks in the store decide, whichever configs are read.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from probeid.errors import ProbeIDError, UsageError
from probeid.model.launch import Launch
from probeid.model.values import JsonPath
from probeid_orchestrator.configs.servers import ConfiguredServer, read_config
from probeid_orchestrator.configs.variables import Choices
from probeid_orchestrator.store import Store


def with_bank_names(
    servers: Sequence[ConfiguredServer], store: Store, asked: Collection[str] = (), admitting: bool = False
) -> list[ConfiguredServer]:
    """A longer name that is `asked` for is given. Until one is admitted, a server is held to the shorter."""
    banks = set(store.names())
    known = {*banks, *asked}
    choices = [_possible_names(server, store) for server in servers]
    names = [next((name for name in reversed(each) if name in known), each[0]) for each in choices]
    for shared in dict.fromkeys(names):
        group = [index for index, name in enumerate(names) if name == shared]
        if len({servers[index].owner for index in group}) == 1 or (shared in banks and not admitting):
            continue
        admitted = _admitted(store, shared)
        keeper = min((servers[index] for index in group), key=lambda one: _distance(one, admitted, store))
        sharers = {servers[index].owner for index in group if _is_alike(servers[index], keeper)}
        for index in group:
            if servers[index].owner not in sharers:
                names[index] = _name_apart(servers[index], servers, store)
    return [replace(server, name=name) for server, name in zip(servers, names, strict=True)]


def bank_names_in(
    configs: Sequence[Path], store: Store, asked: Collection[str] = ()
) -> dict[tuple[Path, JsonPath], str]:
    """By config, and by the way to the entry in it. A broken config is left out."""
    servers: list[ConfiguredServer] = []
    for path in configs:
        with suppress(UsageError):
            servers += read_config(path, Choices(may_lack=True))
    # A disabled server must not take the name that `admit` will give to an enabled one.
    groups = ([one for one in servers if one.disabled is off] for off in (False, True))
    return {
        (one.source, one.keys): one.name for group in groups for one in with_bank_names(group, store, asked)
    }


def own_name_to_offer(server: ConfiguredServer, store: Store) -> str | None:
    """For another project's server that would take a bank, when only one of the two configs is read."""
    if not server.built or not isinstance(server.owner, Path) or _holds_store(server, store):
        return None
    admitted = _admitted(store, server.name)
    if admitted is None or _words(admitted) == _words(server.built.launch):
        return None
    names = _possible_names(server, store)
    return next(iter(names[names.index(server.name) + 1 :]), None)


def _possible_names(server: ConfiguredServer, store: Store) -> list[str]:
    """From the shortest to the longest. The store's own project may be cloned under any name."""
    owner = "project" if _holds_store(server, store) else server.owner
    parts = owner.parts[1:] if isinstance(owner, Path) else (owner,)
    ends = ("-".join(parts[-count:]) for count in range(1, len(parts) + 1))
    return [server.title, *(f"{server.title}@{end}" for end in ends)]


def _name_apart(server: ConfiguredServer, servers: Sequence[ConfiguredServer], store: Store) -> str:
    """The shortest that could not be taken for that of another project's server."""
    taken = {name for one in servers if one.owner != server.owner for name in _possible_names(one, store)}
    names = _possible_names(server, store)
    return next((name for name in names if name not in taken), names[-1])


def _holds_store(server: ConfiguredServer, store: Store) -> bool:
    return server.owner == store.folder.absolute().parent.resolve()


def _is_alike(server: ConfiguredServer, other: ConfiguredServer) -> bool:
    return server is other or bool(server.built and other.built and server.built.launch == other.built.launch)


def _admitted(store: Store, name: str) -> Launch | None:
    with suppress(ProbeIDError):
        return store.load(name, allow_expired=True).bank.launch
    return None


def _distance(server: ConfiguredServer, admitted: Launch | None, store: Store) -> tuple[bool, int, bool]:
    """A bank stays with the server that is most like the one it recorded."""
    if server.built is None:
        return (True, 0, False)
    differences = len(_words(server.built.launch) ^ _words(admitted)) if admitted else 0
    return (False, differences, not _holds_store(server, store))


def _words(launch: Launch) -> set[object]:
    """Paths are taken apart, since in a clone only their ends are the same."""
    texts = (*launch.command, launch.url or "", *launch.env, *launch.env.values(), *launch.headers)
    return {part for text in texts for part in text.split("/")}
