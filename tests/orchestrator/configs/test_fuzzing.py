"""Whatever a file holds, it is read or refused with a message: never a traceback."""

import json
import os
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from probeid.errors import UsageError
from probeid_orchestrator.configs import read_config
from probeid_orchestrator.configs.syntax import jsonc
from probeid_orchestrator.configs.syntax.json_edits import edit_json
from probeid_orchestrator.configs.wrap.editing import EditableConfig
from probeid_orchestrator.configs.wrap.proxy_setup import unwrapped, wrapped
from tests.support.client_configs import SPELLINGS, clients, save

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "200")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

PIECES = [
    *("npx", "uvx", "uv", "run", "docker", "cmd", "/c", "env", "node", "python", "probeid", "proxy", "--"),
    *(
        "-m",
        "-e",
        "-v",
        "-p",
        "--with",
        "--from",
        "--url",
        "--env-file",
        "--header",
        "--token",
        "--directory",
    ),
    *("${", "}", "${HOME}", "${MY_TOKEN}", "${secret:A}", "${input:a}", "$", "~", "~nobody", "/", ".", ".."),
    *("https://", "[", "example.invalid", "file://", "=", ":", ",", "@", "'", '"', "\\", " ", "\n", "\0"),
    *("\ud800", "é", "x.py", "x.db", "//", "/*", "*/", "a" * 300),
]
KEYS = ["command", "args", "env", "url", "headers", "envFile", "cwd", "type", "env_vars", "oauth", "path"]
KEYS += ["cmd", "uri", "envs", "environment", "transport", "requestOptions", "apiKey"]
words = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS) | words, inner, max_size=4)
    ),
    max_leaves=8,
)
tables = st.dictionaries(st.sampled_from(["PATH", "PYTHONPATH", "API_KEY", "PROBEID_UNWRAP"]) | words, words)
STARTS = ["npx", "uvx", "uv run", "docker run", "python -m", "node", "probeid", "cmd /c"]
entries = st.one_of(
    st.dictionaries(st.sampled_from(KEYS), values),
    st.fixed_dictionaries(
        {"command": st.sampled_from(STARTS) | words, "args": st.lists(st.sampled_from(PIECES) | words)},
        optional={"env": tables, "cwd": words, "envFile": words},
    ),
    st.fixed_dictionaries(
        {"url": words.map("https://".__add__)}, optional={"headers": tables, "env": tables}
    ),
)


def use(path):
    with suppress(UsageError):
        for server in read_config(path):
            assert [server.built is not None, server.error is not None, server.disabled].count(True) == 1
        config = EditableConfig(path)
        for entry in config.entries:
            config.edited({entry.keys: unwrapped(entry)})
            config.edited({entry.keys: wrapped(path, entry, path.parent, path.parent, observe=False)})


@fuzz
@given(entry=entries)
def test_any_entry(tmp_path, entry):
    use(save(tmp_path, "mcp.json", json.dumps({"mcpServers": {"one": entry}})))


@fuzz
@given(
    client=st.sampled_from(list(clients(["npx", "-y", "server"]).values())),
    spell=st.sampled_from(list(SPELLINGS.values())),
    cuts=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.binary(max_size=3)), max_size=3),
)
def test_any_damage(tmp_path, client, spell, cuts):
    content = spell(client[1])
    for share, length, filling in cuts:
        at = int(share * len(content))
        content = content[:at] + filling + content[at + length :]
    use(save(tmp_path, client[0], content))


def scattered(value, random):
    """The value as JSON, with a numbered comment or white space between any two tokens."""

    def gap():
        number = random.getrandbits(40)
        return random.choice(["", "", " ", "\n  ", f"/* c{number}, */", f' // c{number} "]\n  '])

    if isinstance(value, dict):
        items = [f"{json.dumps(key)}{gap()}:{gap()}{scattered(one, random)}" for key, one in value.items()]
    elif isinstance(value, list):
        items = [scattered(one, random) for one in value]
    else:
        return json.dumps(value)
    body = (
        ",".join(f"{gap()}{item}{gap()}" for item in items) + random.choice(["", ","]) * bool(items) + gap()
    )
    return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"


@fuzz
@given(old=entries, new=entries, random=st.randoms(use_true_random=False))
def test_an_edit_gives_the_new_value_and_loses_no_comment(old, new, random):
    text = scattered({"before": 1, "one": old, "after": 2}, random)
    assert jsonc.loads(text) == {"before": 1, "one": old, "after": 2}
    edited = edit_json(text, ["one"], new)
    assert jsonc.loads(edited) == {"before": 1, "one": new, "after": 2}
    assert sorted(jsonc.comments_in(edited).split()) == sorted(jsonc.comments_in(text).split())
