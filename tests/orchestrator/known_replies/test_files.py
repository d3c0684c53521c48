import base64
import json
from types import SimpleNamespace

import pytest

from probeid import limits
from probeid.errors import UsageError
from probeid.model.launch import Launch
from probeid.model.upstream import KnownReply
from probeid_orchestrator.engine.check import Subject
from probeid_orchestrator.known_replies.files import read_replies
from probeid_orchestrator.operations.admit import Admission, record
from probeid_workers.admission.options import AdmissionOptions

OPENAPI = """\
openapi: 3.0.3
paths:
  /notes/{id}.json:
    get:
      responses:
        404: {content: {application/json: {example: {error: gone}}}}
        200:
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Note"}
              example: {day: 2024-05-01, country: NO}
components:
  schemas:
    Note:
      type: object
      required: [token]
      properties:
        token: {type: string, example: hunter2}
        parent: {$ref: "#/components/schemas/Note"}
        owner: {$ref: "people.yaml#/Person"}
"""


def entry(url, text, status=200, kind="application/json", headers=(), **content):
    pairs = [{"name": name, "value": value} for name, value in headers]
    return {
        "request": {"method": "GET", "url": f"https://api.example.invalid{url}", "headers": pairs},
        "response": {"status": status, "content": {"mimeType": kind, "text": text, **content}},
    }


def har(*entries):
    return json.dumps({"log": {"entries": entries}})


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "given").write_text(text)
        return read_replies([tmp_path / "given"])

    return read


def test_a_recording_gives_its_successful_replies(read):
    encoded = base64.b64encode('{"title": "é"}'.encode()).decode()
    [reply] = read(
        har(
            entry("/v2/notes/4711/tags?page=2", encoded, encoding="base64"),
            entry("/v2/notes/4712/tags", encoded, encoding="base64"),
            entry("/v2/missing", "{}", status=404),
            entry("/logo", "AAAA", kind="image/png", encoding="base64"),
        )
    )
    assert (reply.method, reply.host, reply.path) == ("GET", "api.example.invalid", "/v2/notes/*/tags")
    assert json.loads(reply.body) == {"title": "é"}


def test_no_credential_of_a_recording_is_kept(read):
    headers = [
        ("Authorization", "Basic " + base64.b64encode(b"ann:SECRET-basic").decode()),
        ("Cookie", "a=b; visit=SECRET-cookie"),
        ("X-Api-Key", "SECRET-header"),
    ]
    body = {
        "title": "kept",
        "echo": ["SECRET-basic", "as SECRET-cookie", {"SECRET-header": "SECRET query"}, "SECRET-issued"],
        "password": "SECRET",
        "credentials": {"value": "SECRET"},
        "variables": [{"name": "DB_PASSWORD", "value": "SECRET"}],
        "note": "ghp_SECRET0123456789012345678",
    }
    page = '<input name="csrf_token" value="SECRET"><apiKey>SECRET</apiKey><b>kept</b>'
    replies = read(
        har(
            entry("/refused?api_key=SECRET+query", "{}", status=401, headers=headers),
            entry("/SECRET-header/me", json.dumps(body)),
            entry("/login", '{"access_token": "SECRET-issued"}'),
            entry("/page", page, kind="text/html"),
        )
    )
    assert "SECRET" not in repr(replies)
    assert json.loads(replies[0].body).keys() == body.keys()
    assert repr(replies).count("kept") == 2


def test_the_secrets_of_the_launch_do_not_reach_the_worker():
    requests = []
    executor = SimpleNamespace(record=lambda request, _: requests.append(request) or recording)
    recording = SimpleNamespace(listing=SimpleNamespace(tools={"one": {}}))
    options = AdmissionOptions(known_replies=(KnownReply("GET", "*", "/", body='["a plain-looking b"]'),))
    subject = Subject("notes", Launch(command=("true",)), {"KEY": "plain-looking"})
    record(subject, Admission(options=options), SimpleNamespace(private_folders=()), executor)
    assert requests[0].options.known_replies[0].body == '["a made-up-000000 b"]'


def test_a_description_gives_schemas_without_references(read):
    properties = {
        "token": {"type": "string", "examples": ["made-up-000000"]},
        "parent": {"type": "object"},
        "owner": {},
    }
    schema = {"type": "object", "required": ["token"], "properties": properties}
    body = '{"day": "2024-05-01", "country": "NO"}'
    assert read(OPENAPI) == (KnownReply("GET", "*", "/notes/*", body=body, schema=schema),)


def test_references_that_multiply_are_cut_short(read):
    models = {
        f"m{level}": {"properties": {f"p{n}": {"$ref": f"#/definitions/m{level + 1}"} for n in range(9)}}
        for level in range(30)
    }
    paths = {"/all": {"post": {"responses": {"201": {"schema": {"$ref": "#/definitions/m0"}}}}}}
    [reply] = read(json.dumps({"swagger": "2.0", "paths": paths, "definitions": models}))
    assert "p8" in reply.schema["properties"]["p8"]["properties"]
    assert json.dumps(reply.schema).count('"p') < 2 * limits.KNOWN_SCHEMA_PARTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither a HAR file nor"),
        ('{"log": ', "line 1: the file ends"),
        ("a:\n\tb: c", "line 2: .* not tabs"),
        ("a: b\n c: d: e", "line 2"),
        ('{"log": {"entries": [{"request": {"method": "GET"}}]}}', r"`url`.*entries\[0\]"),
        (har(entry("/", "{", encoding="base64")), "entry 1 .* base64"),
        (har(entry("/", "")), "no successful reply"),
        (OPENAPI.replace("    Note:", "    Other:"), "Note' leads nowhere"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(read, text, cause):
    with pytest.raises(UsageError, match=f"given.*{cause}"):
        read(text)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.har").open("wb") as file:
        file.truncate(limits.REPLIES_FILE_BYTES + 1)
    with pytest.raises(UsageError, match=r"huge\.har is over 64 MiB"):
        read_replies([tmp_path / "huge.har"])
