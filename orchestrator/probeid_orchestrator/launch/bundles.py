"""Makes a bundle's launch fit to be stored."""

from pathlib import Path

from msgspec.structs import replace

from probeid.launchers.bundles import BundleRequest, parse_bundle
from probeid.model.launch import Launch
from probeid.secrets.dummies import holds_dummy
from probeid.secrets.placeholders import PLACEHOLDER, placeholder, variable_name
from probeid_orchestrator.launch.paths import absolute
from probeid_workers.install.bundles.start import opened


def spell_out_bundle(launch: Launch, cwd: Path) -> tuple[Launch, dict[str, str]]:
    """With the bundle's full path, and without the settings that it calls sensitive, whose values follow."""
    if (request := parse_bundle(launch.command)) is None:
        return launch, {}
    first = launch.command[0] if request.sha256 else str(absolute(request.source, cwd))
    _, manifest = opened(request if request.sha256 else BundleRequest(first, None, ()), untrusted=False)
    words, secrets = [first], {}
    for word in request.arguments:
        name, _, value = word.partition("=")
        is_sensitive = name in manifest.user_config and manifest.user_config[name].sensitive
        if is_sensitive and value and not holds_dummy(value) and not PLACEHOLDER.search(value):
            secrets[variable_name("arg", name)] = value
            value = placeholder(variable_name("arg", name))
        words.append(f"{name}={value}")
    return replace(launch, command=tuple(words)), secrets
