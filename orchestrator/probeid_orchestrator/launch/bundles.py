"""Makes a bundle's launch fit to be stored."""

from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from probeid.launchers.bundles import BundleRequest, parse_bundle
from probeid.launchers.settings import BUNDLE_SETTINGS
from probeid.model.launch import Launch
from probeid.secrets.dummies import holds_dummy
from probeid.secrets.placeholders import PLACEHOLDER, placeholder, secret_names, variable_name
from probeid_orchestrator.launch.paths import absolute
from probeid_workers.install.bundles.manifest import risky_lines
from probeid_workers.install.bundles.start import opened


def spell_out_bundle(launch: Launch, cwd: Path) -> tuple[Launch, dict[str, str]]:
    """With the bundle's full path, and without the settings that it calls sensitive, whose values follow."""
    if (request := parse_bundle(launch.command)) is None:
        return launch, {}
    first = launch.command[0] if request.sha256 else str(absolute(request.source, cwd))
    _, manifest = opened(request if request.sha256 else BundleRequest(first, None, ()), untrusted=False)
    env = launch.env | ({BUNDLE_SETTINGS: "\n".join(lines)} if (lines := risky_lines(manifest)) else {})
    sensitive = [name for name, setting in manifest.user_config.items() if setting.sensitive]
    return _hidden(replace(launch, command=(first, *request.arguments), env=env), sensitive, {})


def with_settings_hidden_as_in(
    admitted: Launch, launch: Launch, secrets: Mapping[str, str]
) -> tuple[Launch, dict[str, str]]:
    """A setting that was signed as a secret stays one, whatever the candidate's manifest calls it."""
    signed = parse_bundle(admitted.command)
    if not signed or not parse_bundle(launch.command):
        return launch, dict(secrets)
    names = [name for name, values in signed.settings.items() if any(map(PLACEHOLDER.fullmatch, values))]
    return _hidden(launch, names, secrets)


def _hidden(
    launch: Launch, names: Collection[str], known: Mapping[str, str]
) -> tuple[Launch, dict[str, str]]:
    words, secrets = [launch.command[0]], dict(known)
    for word in launch.command[1:]:
        name, _, value = word.partition("=")
        whole = PLACEHOLDER.sub(lambda found: known.get(found[1], found[0]), value)
        is_open = value and not PLACEHOLDER.fullmatch(value) and not PLACEHOLDER.search(whole)
        if name in names and is_open and not holds_dummy(value):
            taken = {*secrets, *secret_names(launch), *launch.env}
            choices = (variable_name("arg", name, str(number) * (number > 1)) for number in count(1))
            secrets[free := next(one for one in choices if one not in taken)] = whole
            value = placeholder(free)
        words.append(f"{name}={value}")
    return replace(launch, command=tuple(words)), secrets
