"""Launch options that are given beside a config."""

import pytest

from probeid.errors import UsageError
from probeid.secrets.dummies import DUMMY
from probeid_orchestrator.cli.options.configured import configured_servers
from probeid_orchestrator.cli.options.launch import LaunchFlags
from tests.support.client_configs import TOKEN, URL, with_servers


def servers(config, names=(), **given):
    lists = dict.fromkeys(("env", "headers", "secrets", "mounts", "data", "allowed_tools"), ())
    switches = dict.fromkeys(("network", "allow_scripts", "oauth"), False)
    flags = LaunchFlags(url=None, **(lists | switches | given))
    return {server.name: server for server in configured_servers([config], flags, names)}


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "a", "env": {"OTHER_NAME": "${TENANT}"}},
        {"command": "a", "args": ["${env:TENANT}"]},
        {"command": "a", "args": ["${input:tenant}"]},
        {"command": "a", "env": {"TENANT": "planted-tenant"}},
        {"command": "docker run -e TENANT image"},
    ],
)
def test_a_secret_goes_only_to_the_entry_that_uses_it(tmp_path, monkeypatch, entry):
    monkeypatch.setenv("TENANT", "planted-tenant")
    found = servers(with_servers(tmp_path, a=entry, b={"command": "b"}), secrets=("TENANT",))
    assert list(found["a"].secrets.values()) == ["planted-tenant"]
    assert "planted-tenant" not in repr(found["a"].launch)
    assert (found["b"].secrets, found["b"].launch.env) == ({}, {})


def test_a_variable_that_no_entry_uses_goes_to_every_command(tmp_path):
    config = with_servers(tmp_path, a={"command": "a"}, remote={"url": URL})
    found = servers(config, secrets=("MY_TOKEN",), placeholders=("OTHER_KEY",))
    assert found["a"].launch.env == {"MY_TOKEN": "${secret:MY_TOKEN}", "OTHER_KEY": DUMMY}
    assert (found["a"].secrets, found["remote"].secrets) == ({"MY_TOKEN": TOKEN}, {})


def test_a_header_goes_to_one_host_or_to_none(tmp_path):
    config = with_servers(tmp_path, a={"url": URL}, b={"url": "https://other.invalid"}, c={"command": "c"})
    with pytest.raises(UsageError, match="exactly one remote server"):
        servers(config, token_from="MY_TOKEN")
    found = servers(config, ["a", "c"], token_from="MY_TOKEN")
    assert (list(found["a"].secrets.values()), found["c"].secrets) == ([f"Bearer {TOKEN}"], {})
