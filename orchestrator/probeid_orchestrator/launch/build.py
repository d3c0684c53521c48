"""Makes a launch that can be stored, and run in a sandbox, out of what a user typed or configured."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from probeid.errors import UsageError
from probeid.launchers import ContainerRequest, parse
from probeid.launchers.words import program_name
from probeid.model.launch import Launch, OAuthClient
from probeid.secrets import placeholders as secret_values
from probeid.secrets.credentials import names_credential
from probeid.secrets.dummies import holds_dummy, is_dummy
from probeid_orchestrator.launch.bridges import behind_bridge
from probeid_orchestrator.launch.bundles import spell_out_bundle, with_settings_hidden_as_in
from probeid_orchestrator.launch.local_projects import LocalCommand, spell_out
from probeid_orchestrator.launch.paths import PathSorter, absolute, check_text, is_file
from probeid_orchestrator.launch.wrappers import unwrap
from probeid_orchestrator.text_files import read_env_file
from probeid_workers.install.package_scripts import STAMP, WRAPPER, stamp

_INTERPRETER = re.compile(r"node|python[\d.]*|tsx|ts-node|ruby|php|perl")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class BuiltLaunch:
    """A launch that can be stored, and the secrets that were taken out of it."""

    launch: Launch
    secrets: dict[str, str] = field(repr=False)  # For this launch alone: another may use the same names.
    notes: tuple[str, ...] = ()  # What was replaced or dropped, for the user to check.
    left_out: tuple[str, ...] = ()  # As in `Subject`.


def build_launch(
    command: Sequence[str] = (),
    url: str | None = None,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    secret_names: Collection[str] = (),
    mounts: Sequence[str | Path] = (),
    data: Sequence[str | Path] = (),
    network: bool = False,
    allowed_tools: Sequence[str] = (),
    allow_scripts: bool = False,
    oauth: bool | OAuthClient = False,
    cwd: Path | None = None,
    known_secrets: Mapping[str, str] | None = None,
    may_lack: bool = False,
) -> BuiltLaunch:
    """`secret_names` are read from the environment. `known_secrets` are hidden wherever they stand.

    With `may_lack`, a command's unset secrets are left without a value: a dummy may yet stand in for them.
    """
    check_text(*command, *(env or {}).values())
    paths = PathSorter(absolute(cwd or "", Path.cwd()), mounts, data)
    env = dict(env or {})
    env |= {
        name: os.environ.get(name) or secret_values.placeholder(name)
        for name in secret_names
        if name not in env
    }
    unwrapped = unwrap(tuple(command), env, paths)
    launch = Launch(
        command=unwrapped.words,
        url=url,
        env=unwrapped.env,
        headers={name: value.strip() for name, value in (headers or {}).items()},
        network=network,
        allowed_tools=tuple(allowed_tools),
        allow_scripts=allow_scripts,
        oauth=bool(oauth),
        oauth_client=oauth if isinstance(oauth, OAuthClient) else None,
    )
    launch, filled_in = behind_bridge(launch, paths)
    known_secrets = {**(known_secrets or {}), **filled_in}
    _check(launch)
    # Secrets go first, so that none is taken for a path or quoted in a message.
    launch, sensitive = spell_out_bundle(launch, paths.cwd)
    launch, secrets = secret_values.separate(launch, secret_names, known_secrets)
    request = parse(launch.command)
    if isinstance(request, ContainerRequest):
        launch, passed_on = secret_values.separate(_in_container(launch, request, paths), secret_names)
        if unwrapped.scripts:
            stamped = stamp([(file, WRAPPER) for file in unwrapped.scripts])
            launch = replace(launch, env=launch.env | {STAMP: stamped})
    else:
        launch, passed_on = (
            _on_this_machine(launch, paths, unwrapped.scripts) if launch.command else (launch, {})
        )
    launch = replace(launch, mounts=tuple(dict.fromkeys(paths.mounts)), data_paths=paths.data)
    secrets = (available_secrets if may_lack and launch.command else secrets_from_environment)(
        launch, unwrapped.secrets | sensitive | secrets | passed_on
    )
    named = request.env if isinstance(request, ContainerRequest) else ()
    left_out = tuple(name for name in named if name not in launch.env and names_credential(name))
    return BuiltLaunch(launch, secrets, tuple(paths.notes), left_out)


def available_secrets(launch: Launch, known: Mapping[str, str] | None = None) -> dict[str, str]:
    """The values that a launch names: those in `known`, and the rest from the environment if they are set."""
    needed = secret_values.secret_names(launch)
    found = {name: os.environ[name] for name in needed if os.environ.get(name)}
    return found | {name: value for name, value in (known or {}).items() if name in needed}


def secrets_from_environment(launch: Launch, known: Mapping[str, str] | None = None) -> dict[str, str]:
    """As `available_secrets`, but none may be missing."""
    secrets = available_secrets(launch, known)
    secret_values.require_secrets(launch, secrets)
    return secrets


def origin_of(launch: Launch) -> str:
    """Its URL without the parts that may hold a secret."""
    parts = urlsplit(secret_values.PLACEHOLDER.sub("1", launch.url or ""))
    return f"{parts.scheme or 'https'}://{parts.netloc.rpartition('@')[2] or 'hidden.invalid'}"


def with_credentials_as_in(admitted: Launch, launch: Launch, secrets: Mapping[str, str]) -> BuiltLaunch:
    """What admission kept secret stays so, and what it gave a dummy gets the dummy, not the real thing."""
    hidden = secret_values.PLACEHOLDER
    launch, secrets = with_settings_hidden_as_in(admitted, launch, secrets)
    env = dict(launch.env)
    for name, earlier in admitted.env.items() if launch.command else ():
        now = env.get(name, "")
        if is_dummy(earlier) or (holds_dummy(earlier) and hidden.fullmatch(now)) or _was_dummy(now, earlier):
            env[name] = earlier
        elif earlier == secret_values.placeholder(name) and now and not hidden.search(now):
            env[name], secrets[name] = earlier, now
    command = launch.command
    if len(command) == len(admitted.command):
        words = zip(command, admitted.command, strict=True)
        command = tuple(earlier if _was_dummy(word, earlier) else word for word, earlier in words)
    launch = replace(launch, command=command, env=env)
    needed = secret_values.secret_names(launch)
    return BuiltLaunch(launch, {name: value for name, value in secrets.items() if name in needed})


def _was_dummy(text: str, earlier: str) -> bool:
    """Whether the text differs from the admitted one only in having credentials where that had dummies."""
    if is_dummy(earlier):  # A bare credential need not look like one.
        return not text.startswith("-")
    flag, _, value = earlier.partition("=")
    if is_dummy(value):
        return text.startswith(f"{flag}=")
    pieces = secret_values.PLACEHOLDER.split(text)
    found = re.fullmatch("(.+?)".join(map(re.escape, pieces[::2])), earlier, re.DOTALL)
    if found is None or not holds_dummy(earlier):
        return False
    pairs = zip(pieces[1::2], found.groups(), strict=True)
    return all(holds_dummy(was) or was == secret_values.placeholder(name) for name, was in pairs)


def _check(launch: Launch) -> None:
    check_text(*launch.command, launch.url or "", *launch.env, *launch.env.values(), *launch.headers.values())
    if any(not name or "=" in name for name in launch.env):
        raise UsageError("A variable's name is empty or holds `=`.")
    if launch.url is not None:
        _check_remote(launch, launch.url)
    elif not launch.command or not launch.command[0].strip():
        raise UsageError("Give the server's command after `--`, or its address with --url.")
    elif launch.headers or launch.oauth:
        raise UsageError("Headers and OAuth are for a server at a URL, not for a command.")


def _check_remote(launch: Launch, url: str) -> None:
    if launch.command:
        raise UsageError("Give a command or a URL, not both.")
    try:
        parts = urlsplit(secret_values.PLACEHOLDER.sub("1", url))
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid and not secret_values.PLACEHOLDER.fullmatch(url):
        raise UsageError("The URL must be http:// or https://, then a host, and a port if any as a number.")
    for name, value in launch.headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise UsageError("A header's name is empty, or holds a space or a colon.")
        if re.search(r"[^\t -~]", value):
            raise UsageError(f"The header {name} holds a line break, or a character that is not plain ASCII.")


def _on_this_machine(
    launch: Launch, paths: PathSorter, wrappers: list[Path]
) -> tuple[Launch, dict[str, str]]:
    """The launch with full paths, and the secrets that came to light in its project."""
    if re.match(r"[A-Za-z]:\\", launch.command[0]) and parse(launch.command) is None:
        raise UsageError(f"{launch.command[0]} is a Windows path: give the program's path on this system.")
    if re.match(r"https?://", launch.command[0]) and parse(launch.command) is None:
        raise UsageError(
            "A URL is no command: give a remote server to --url, and a bundle as URL#sha256=DIGEST."
        )
    local = LocalCommand(launch.command, dict(launch.env), paths, wrappers=wrappers)
    spell_out(local)
    given = secret_values.secret_names(launch)
    launch = replace(launch, command=local.words, env=local.derived | local.env)
    if asked := secret_values.secret_names(launch) - given:
        raise UsageError(f"A project's files cannot ask for your secret {min(asked)}: give it with --secret.")
    _check(launch)
    launch, secrets = secret_values.separate(launch)
    command = launch.command
    request = parse(command)
    if isinstance(request, ContainerRequest):
        raise UsageError("The script starts a container: give its `run` line as the launch.")
    if request:
        split = len(command) - len(request.arguments)
        runner, rest = command[:split], command[split:]
        if list(rest) != list(request.arguments):  # `npm exec` took a `--` from among them.
            runner, rest = command[: command.index("--") + 1], command[command.index("--") + 1 :]
        command = (*runner, *paths.arguments(rest))
    else:
        program = str(absolute(command[0], paths.cwd)) if "/" in command[0] else command[0]
        interprets = bool(_INTERPRETER.fullmatch(program_name(program)))
        command = (program, *paths.arguments(command[1:], first_is_code=interprets))
    env = launch.env | {name: paths.value(name, launch.env[name]) for name in local.env}
    if "PYTHONPATH" in local.derived:
        folders = (local.derived["PYTHONPATH"], *filter(None, env["PYTHONPATH"].split(":")))
        env["PYTHONPATH"] = ":".join(dict.fromkeys(folders))
    return replace(launch, command=command, env=env), secrets


def _in_container(launch: Launch, request: ContainerRequest, paths: PathSorter) -> Launch:
    """The same launch with only what the sandbox will honour. Paths in it are the container's."""
    env: dict[str, str] = {}
    for file in request.env_files:
        env |= read_env_file(absolute(file, paths.cwd))
    env |= launch.env
    for name, value in request.env.items():
        if value is None and name not in launch.env and name in os.environ:
            env[name] = os.environ[name]
        elif value is not None:
            env[name] = value
        elif name not in env and (launch.network or not names_credential(name)):
            paths.notes.append(f"-e {name} is left out: that variable is not set.")
    for place, source in request.volumes.items():
        is_one_file = "/" in source and is_file(absolute(source, paths.cwd))
        paths.add_data(place, is_one_file, shown_as=f"The volume at {place}")
    if request.dropped:
        dropped = ", ".join(request.dropped)
        paths.notes.append(f"The sandbox decides these itself, so they are dropped: {dropped}.")
    options = {
        "--entrypoint": request.entrypoint,
        "--workdir": request.workdir,
        "--platform": request.platform,
    }
    kept = [f"{flag}={value}" for flag, value in options.items() if value is not None]
    return replace(launch, command=(request.engine, "run", *kept, request.image, *request.arguments), env=env)
