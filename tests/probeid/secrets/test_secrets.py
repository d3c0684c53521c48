import base64
import json
from urllib.parse import quote

import pytest

from probeid.errors import CredentialsError
from probeid.model.launch import Launch
from probeid.secrets.placeholders import Redactor, reveal, secret_names, separate

VALUE = "s3cr3t-Value_123"
ISSUED = "ghp_" + "aB3" * 12


def command(*words):
    return Launch(("server", *words))


def variable(name, value=VALUE):
    return Launch(("server",), env={name: value})


@pytest.mark.parametrize(
    "launch",
    [
        *map(variable, ["GITHUB_PERSONAL_ACCESS_TOKEN", "apiKey", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY"]),
        *map(variable, ["OPENAI_APIKEY", "DB_PASS", "SLACK_BOT_TOKEN", "AUTH_HEADER", "SESSION_COOKIE"]),
        variable("DATABASE_URL", f"postgres://me:{VALUE}@db.invalid/x"),
        variable("HEADERS", json.dumps({"Authorization": f"Bearer {VALUE}"})),
        variable("CONNECTION", f"Server=db;Password={VALUE};"),
        variable("SLACK_WEBHOOK_URL", f"https://hooks.example.invalid/{VALUE}"),
        command("--api-key", VALUE),
        command("--api-key", f"-{VALUE}"),
        command(f"--token={VALUE}"),
        command("--env", f"API_KEY={VALUE}"),
        command("--header", f"X-Anything: {VALUE}"),
        command("-H", "X-Api-Key", VALUE),
        command(f"redis://:{VALUE}@db.invalid"),
        command(f"mysql://me:p@{VALUE}@db.invalid"),
        command(f"postgres://me:a/b#{VALUE}@db.invalid/x"),
        command("--config", json.dumps({"apiKey": VALUE})),
        command("-c", f"exec server --token {VALUE} --fast"),
        Launch(("server", VALUE), env={"TOKEN": VALUE}),
        Launch(url=f"https://example.invalid/mcp?api_key={VALUE}&x=1"),
        Launch(url="https://example.invalid/mcp", headers={"X-Team": VALUE}),
    ],
    ids=repr,
)
def test_a_credential_leaves_the_launch_and_comes_back(launch):
    stored, secrets = separate(launch)
    assert VALUE not in repr(stored)
    assert secret_names(stored) == secrets.keys()
    assert reveal(stored, secrets) == launch
    assert separate(stored) == (stored, {})


def test_an_issued_token_is_known_by_its_shape():
    assert ISSUED not in repr(separate(Launch(("server", ISSUED), env={"A": ISSUED}))[0])


@pytest.mark.parametrize(
    "launch",
    [
        variable("MAX_TOKENS", "4096"),
        variable("TOKEN_URL", "https://example.invalid/token"),
        variable("SORT_KEY", "name"),
        variable("AUTH_ENABLED", "true"),
        variable("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/key.json"),
        command("-y", "@scope/token-server@1.2.3", "--no-auth", "stdio"),
        command("--auth", "--port", "80"),
        command("postgres://db.invalid:5432/x"),
        command("https://example.invalid:8443/@scope/name"),
    ],
    ids=repr,
)
def test_a_setting_stays(launch):
    assert separate(launch) == (launch, {})


def test_a_missing_secret_is_named():
    with pytest.raises(CredentialsError, match="set API_KEY"):
        reveal(separate(variable("API_KEY"))[0], {})


def test_two_hosts_never_share_a_name():
    names = [
        secret_names(separate(Launch(url=f"https://{host}.invalid", headers={"Authorization": VALUE}))[0])
        for host in "ab"
    ]
    assert names[0].isdisjoint(names[1])


@pytest.mark.parametrize(
    "echo",
    [str, json.dumps, repr, quote, lambda text: base64.b64encode(text.encode()).decode()],
)
def test_an_echo_is_redacted_in_its_usual_spellings(echo):
    secret = 'pä"ss/word+12345'
    redacted = Redactor({"KEY": f"Bearer {secret}"}).text(f"got {echo(secret)}.")
    assert redacted.strip("got.\"' ") == "${secret:KEY}"


def test_a_short_secret_is_not_looked_for():
    assert Redactor({"KEY": "test"}).text("a test") == "a test"
