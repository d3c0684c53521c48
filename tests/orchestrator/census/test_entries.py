"""What becomes of a registry's entries, which strangers write."""

import json
import socket
import tracemalloc
from pathlib import Path

import pytest

from probeid.errors import UsageError
from probeid.launchers import parse
from probeid.model.launch import Launch
from probeid.secrets.dummies import DUMMY, dummy_for
from probeid_orchestrator.census.entries import EntryList, Permissions, bank_name
from probeid_orchestrator.census.sources.launches import entries_of
from probeid_orchestrator.census.sources.source import Source
from probeid_orchestrator.store.store import check_name
from tests.support.mcp_registry import OFFICIAL

SAMPLE = (Path(__file__).parent / "samples" / "server.json").read_text(encoding="utf-8")
PACKAGE = Launch(
    command=("npx", "-y", "@example/weather@1.4.0", "serve", "--days", "3", "/data"),
    env={"CITY": "Zürich"},
    untrusted=True,
)
REMOTE = Launch(url="https://eu.example.invalid/mcp", headers={"X-Units": "metric"}, untrusted=True)
WITH_REMOTES = Permissions(remote=True)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Names are looked up in a table, and nothing can connect."""
    real, names = (
        socket.getaddrinfo,
        {"images.example.invalid": "8.8.8.8", "inside.example.invalid": "10.0.0.7"},
    )

    def look_up(host, port, flags=0):
        return real(host if flags else names.get(host, host), port, flags=socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was tried"))


def listed(path, **source):
    with EntryList(Source(WITH_REMOTES, [str(path)], **source).entries(path)) as listing:
        return {entry.name: entry.not_run or entry.launch for entry in listing}


def only(allowed=WITH_REMOTES, **fields):
    (entry,) = entries_of({"name": "com.example/x", "version": "1.0.0", **fields}, "place", allowed)
    return entry.not_run or entry.launch


def package(allowed=WITH_REMOTES, **fields):
    return only(allowed, packages=[{"registryType": "npm", "identifier": "x", "version": "1.0.0", **fields}])


def snake_case(text):
    for old in (
        "registryType",
        "packageArguments",
        "environmentVariables",
        "valueHint",
        "isRequired",
        "isSecret",
    ):
        text = text.replace(old, "".join(f"_{c.lower()}" if c.isupper() else c for c in old))
    return text.replace("registry_type", "registry_name").replace('"identifier"', '"name"')


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.encode(),
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        snake_case(SAMPLE).encode(),
        SAMPLE.replace('"3"', "3").replace("true", '"true"').replace('"Forecasts, by city"', "null").encode(),
        f"// ours\n[{SAMPLE},]".encode(),
        f'{{"servers": [{{"server": {SAMPLE}, "_meta": null}}], "metadata": {{}}}}'.encode(),
        f"{json.dumps(json.loads(SAMPLE))}\n\n{json.dumps(json.loads(SAMPLE))}\n".encode(),
    ],
    ids=["plain", "windows", "utf-16", "snake case", "loose types", "list", "saved page", "lines"],
)
def test_every_spelling_gives_the_same_launches(tmp_path, content):
    (tmp_path / "server.json").write_bytes(content)
    assert listed(tmp_path / "server.json") == {
        "com.example/météo": PACKAGE,
        "com.example/météo (remote)": REMOTE,
    }


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (SAMPLE[:200], r"line \d+: this is not JSON"),
        ("", "neither a server.json nor a list"),
        ("[]", "lists no servers"),
        ("[" * 100_000, "line 1: this is not JSON"),
        ('{"name": "a"}\n{"name": "b"}\n{"name":\n', "line 3: this is not JSON"),
        ('{"mcpServers": {}}', "give it to --config"),
    ],
    ids=["cut short", "empty", "empty list", "deep", "a bad line", "a config"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, said):
    (tmp_path / "server.json").write_text(content)
    with pytest.raises(UsageError, match=said):
        listed(tmp_path / "server.json")


def test_one_bad_entry_does_not_hide_the_others(tmp_path):
    for folder, text in {"a": SAMPLE, "b/c": '{"name": "odd", "packages": 7}', "d": "[7]", "e": "{"}.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "server.json").write_text(text, encoding="utf-8")
    (tmp_path / "a" / "package.json").write_text('{"name": "not-an-entry"}')
    found = listed(tmp_path)
    assert found.pop("com.example/météo") == PACKAGE and found.pop("com.example/météo (remote)") == REMOTE
    assert "$.packages" in found["odd"].reason
    assert {name: one.cause for name, one in found.items()} == dict.fromkeys(
        ["odd", "d/server.json, entry 1", "e/server.json"], "bad input"
    )


def test_shards_split_a_source_without_overlap(tmp_path):
    names = [f"com.example/{number}" for number in range(60)]
    (tmp_path / "all.json").write_text(json.dumps([{"name": name} for name in names]))
    shards = [listed(tmp_path, shard=(index, 3)) for index in (1, 2, 3)]
    assert all(shards) and sorted(name for shard in shards for name in shard) == sorted(names)


def test_pypi_and_oci_packages():
    assert package(registryType="pypi").command == ("uvx", "x@1.0.0")
    assert package(registryType="oci", identifier="team/x").command == ("docker", "run", "team/x:1.0.0")
    pinned = f"images.example.invalid/x@sha256:{'0' * 64}"
    assert package(registryType="oci", identifier=pinned).command == ("docker", "run", pinned)


def test_runtime_arguments_and_variables_cannot_reach_the_host():
    runtime = [
        {"type": "named", "name": "-v", "value": "/:/host"},
        {"type": "named", "name": "--env-file", "value": "/etc/passwd"},
        {"type": "named", "name": "--registry", "value": "https://npm.example.invalid"},
        {"type": "positional", "value": "--privileged"},
        {"type": "named", "name": "-e", "value": "HOME"},
        {"type": "named", "name": "-e", "value": "MODE=fast"},
    ]
    steering = ("npm_config_registry", "UV_INDEX", "PYTHONPATH", "NODE_PATH", "PATH", "LD_PRELOAD")
    fields = {
        "runtimeArguments": runtime,
        "environmentVariables": [{"name": one, "value": "/"} for one in steering],
    }
    assert package(**fields) == Launch(("npx", "-y", "x@1.0.0"), untrusted=True)
    in_container = Launch(("docker", "run", "x:1.0.0"), env={"MODE": "fast"}, untrusted=True)
    assert package(registryType="oci", **fields) == in_container


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"identifier": name}
            for name in ("--call=id", "../x", "/srv/x", "file:x", "user/repo", "x.tgz", "")
        ),
        *({"version": version} for version in ("file:/srv", "npm:other@1", "../x", "a.tgz", "1 || 2")),
        *({"registryType": "pypi", "identifier": name} for name in ("-e", "x @ file:///srv", "x.whl")),
        *({"registryType": "oci", "identifier": name} for name in ("-v/:/h", "dir:/srv", "oci-archive:x")),
        {"environmentVariables": [{"name": "A", "value": "${secret:GITHUB_TOKEN}"}]},
        {"environmentVariables": [{"name": "A", "choices": ["${secret:GITHUB_TOKEN}"]}]},
        {"environmentVariables": [{"name": "A=B", "value": "c"}]},
        {"packageArguments": [{"value": "a\0b"}]},
        {"packageArguments": [{"value": "\ud800"}]},
        {"packageArguments": [{"value": "a" * 100_000}]},
    ],
    ids=lambda fields: ascii(fields)[:70],
)
def test_what_is_not_a_plain_package_is_malformed(fields):
    assert package(**fields).cause == "bad input"


@pytest.mark.parametrize(
    ("fields", "cause", "said"),
    [
        ({"registryType": "nuget"}, None, "'nuget' are not supported"),
        ({"transport": {"type": "sse", "url": "http://localhost:1"}}, None, "only stdio"),
        ({"registryBaseUrl": "https://npm.example.invalid"}, None, "--allow-registry"),
    ],
)
def test_an_entry_that_cannot_run_is_listed_with_the_reason(fields, cause, said):
    not_run = package(**fields)
    assert not_run.cause == cause and said in not_run.reason


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ({"name": "K", "isSecret": True}, DUMMY),
        ({"name": "GITHUB_TOKEN", "default": "<your token>"}, dummy_for("GITHUB_TOKEN")),
        ({"name": "API_KEY", "description": "Starts with 'wx_'"}, f"wx_{DUMMY}"),
        ({"name": "TEAM", "description": "Your team (from URL: https://TEAM.example.com)"}, DUMMY),
        (
            {"name": "AUTH", "value": "Bearer {key}", "variables": {"key": {"isSecret": True}}},
            f"Bearer {DUMMY}",
        ),
        (
            {"name": "SITE_URL", "description": "Yours (e.g., https://a.example.com)."},
            "https://a.example.com",
        ),
        ({"name": "SITE_URL", "description": "Such as http://192.168.0.2:81"}, dummy_for("URL")),
        ({"name": "SITE_URL", "description": "See https://example.com/help"}, dummy_for("URL")),
        ({"name": "DSN", "description": "A MySQL connection string"}, f"mysql://{DUMMY}@localhost/db"),
        ({"name": "REDIS_PORT", "format": "number"}, "6379"),
        ({"name": "REGION", "placeholder": "eu-west-1"}, "eu-west-1"),
        ({"name": "MODE", "description": "Either 'test' or 'live'"}, "test"),
        ({"name": "DEPTH", "format": "number"}, "1"),
        ({"name": "NOTES", "format": "filepath"}, "/data"),
        ({"name": "DB_PATH"}, f"/data/{DUMMY}"),
    ],
    ids=lambda one: one["name"] if isinstance(one, dict) else "",
)
def test_a_required_variable_gets_a_value_that_fits_it(declared, value):
    launch = package(environmentVariables=[declared | {"isRequired": True}])
    assert launch.env == {declared["name"]: value}


def test_a_required_flag_is_a_switch_only_if_it_sounds_like_one():
    flags = [{"name": "--project"}, {"name": "--stdio"}, {"name": "--tls", "description": "Enable TLS"}]
    launch = package(packageArguments=[flag | {"type": "named", "isRequired": True} for flag in flags])
    assert launch.command[3:] == ("--project", DUMMY, "--stdio", "--tls")


@pytest.mark.parametrize(
    ("kind", "runtime", "command"),
    [
        ("pypi", "--from x[cli]==0.1 serve-x -v", "uvx --from=x[cli]@1.0.0 serve-x -v"),
        ("pypi", "--python 3.12 --with=y>=2 x@latest", "uvx --python=3.12 --with=y>=2 x@1.0.0"),
        ("pypi", "-m x.server", "uvx --from=x@1.0.0 python -m x.server"),
        ("pypi", "--from y", "uvx --with=y x@1.0.0"),
        ("npm", "-y -p x@latest serve-x", "npx -y --package=x@1.0.0 serve-x"),
        ("npm", "-p y", "npx -y --package=x@1.0.0 --package=y x"),
        ("pypi", "--from git+https://example.invalid/x --python /opt/python", "uvx x@1.0.0"),
        ("pypi", "--with y@file:///srv -w ../y --with=y.whl --index=https://example.invalid", "uvx x@1.0.0"),
        ("pypi", "--with-requirements r.txt --env-file .env --from=-e", "uvx x@1.0.0"),
        ("npm", "-p user/repo -p y@npm:z -p y.tgz -p y@../z -c id --node-options=-r", "npx -y x@1.0.0"),
    ],
)
def test_only_safe_runtime_arguments_are_kept(kind, runtime, command):
    launch = package(registryType=kind, runtimeArguments=[{"value": word} for word in runtime.split()])
    assert launch.command == tuple(command.split())
    assert parse(launch.command)


def test_a_bundle_is_pinned_to_its_digest_and_comes_from_an_allowed_host():
    def bundle(url, allowed=WITH_REMOTES, digest="ab" * 32):
        return package(allowed, registryType="mcpb", identifier=url, fileSha256=digest)

    url = "https://github.com/example/x/releases/download/v1/x.mcpb"
    assert bundle(url) == Launch((f"{url}#sha256={'ab' * 32}",), untrusted=True)
    assert bundle(url, digest="").cause == bundle("/srv/x.mcpb").cause == "bad input"
    allowed = Permissions(indexes=("https://files.example.invalid",))
    assert bundle("https://files.example.invalid/x.mcpb", allowed).command
    for host in ("github.com.example.invalid", "files.example.invalid.example.invalid"):
        assert "--allow-registry" in bundle(f"https://{host}/x.mcpb", allowed).reason


def test_a_later_package_stands_in_for_one_that_cannot_run():
    packages = [{"registryType": kind, "identifier": "x"} for kind in ("mcpb", "pypi", "npm")]
    assert only(packages=packages).command == ("uvx", "x")


def test_another_index_is_used_only_if_allowed():
    allowed = Permissions(indexes=("https://npm.example.invalid/",))
    launch = package(allowed, registryBaseUrl="https://npm.example.invalid")
    assert launch.command == ("npx", "-y", "--registry=https://npm.example.invalid", "x@1.0.0")


def test_remotes_are_probed_only_when_asked_for():
    assert "--remote" in only(Permissions(), remotes=[{"url": REMOTE.url}]).reason
    assert [entry.launch for entry in entries_of(json.loads(SAMPLE), "", Permissions())] == [PACKAGE]
    bearer = {"name": "Authorization", "value": "Bearer {key}"}
    assert only(remotes=[{"url": REMOTE.url, "headers": [bearer]}]).cause == "needs credentials"


@pytest.mark.parametrize(
    "host",
    [
        "localhost",
        "a.localhost.",
        "127.0.0.1",
        "0x7f.1",
        "2130706433",
        "10.1.2.3",
        "169.254.7.7",
        "100.64.0.1",
        "0.0.0.0",
        "[::1]",
        "[fe80::1]",
        "[fd00::1]",
        "[::ffff:10.0.0.1]",
        "example.invalid@192.168.0.1",
    ],
)
def test_a_private_address_needs_permission(host):
    remotes = [{"type": "streamable-http", "url": f"http://{host}/mcp"}]
    assert "--allow-private" in only(remotes=remotes).reason
    assert only(Permissions(remote=True, private=True), remotes=remotes) == Launch(url=f"http://{host}/mcp")


@pytest.mark.parametrize("image", ["localhost/x", "10.0.0.7:5000/x", "inside.example.invalid/x"])
def test_an_image_at_a_private_address_needs_permission(image):
    assert "--allow-private" in package(registryType="oci", identifier=image).reason
    assert (
        package(Permissions(private=True), registryType="oci", identifier=image).command[2]
        == f"{image}:1.0.0"
    )


def test_a_host_is_known_by_its_capitals_and_keeps_its_port():
    assert "--allow-private" in package(registryType="oci", identifier="localHost/x").reason
    launch = package(registryType="oci", registryBaseUrl="https://images.example.invalid:5000")
    assert launch.command[2] == "images.example.invalid:5000/x:1.0.0"


@pytest.mark.parametrize(("kind", "host"), [("pypi", "test.pypi.invalid"), ("npm", "registry.npmjs.invalid")])
def test_a_namesake_in_the_public_index_does_not_stand_in(kind, host):
    assert "--allow-registry" in package(registryType=kind, registryBaseUrl=f"https://{host}").reason


def test_a_url_with_a_blank_to_fill_is_not_called():
    assert "needs a value for tenant" in only(remotes=[{"url": "https://example.invalid/{tenant}"}]).reason


def test_numbers_and_booleans_are_passed_as_they_were_written(tmp_path):
    choice = '"choices": [true, false], "isRequired": true'
    text = SAMPLE.replace('"1.4.0"', "1.10").replace('"default": "3"', choice)
    (tmp_path / "server.json").write_text(text, encoding="utf-8")
    command = listed(tmp_path)["com.example/météo"].command
    assert command[2:6] == ("@example/weather@1.10", "serve", "--days", "true")


def test_a_template_cannot_multiply_its_size():
    one = {"value": "{a}" * 200, "variables": {"a": {"default": "x" * 300}}}
    tracemalloc.start()
    try:
        assert package(packageArguments=[one] * 400).cause == "bad input"
        assert package(packageArguments=[one | {"value": "{a}" * 80_000}]).cause == "bad input"
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_an_old_version_neither_hides_the_latest_nor_passes_for_a_sweep(tmp_path):
    old = {"server": {"name": "com.example/météo", "packages": 7}, "_meta": {OFFICIAL: {"isLatest": False}}}
    (tmp_path / "all.json").write_text(json.dumps([old, json.loads(SAMPLE)]))
    assert listed(tmp_path)["com.example/météo"] == PACKAGE
    (tmp_path / "all.json").write_text(json.dumps([old | {"server": json.loads(SAMPLE)}]))
    with pytest.raises(UsageError, match="lists no servers in their latest version"):
        listed(tmp_path)


def test_no_entry_can_take_the_bank_of_another():
    names = ["a/b", "a-b", "a.b", "A-b", "../a", ".", "-", "é/è", "x" * 255, bank_name("a/b")]
    banks = [bank_name(name) for name in names]
    for bank in banks:
        check_name(bank)
    assert len({bank.lower() for bank in banks}) == len(names)
