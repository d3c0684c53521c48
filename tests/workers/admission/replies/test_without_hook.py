"""Python's `-I` keeps the hook out, so replies come from error texts and from the user's own files."""

import json

import pytest

from tests.support.admitted import refused
from tests.support.wrappers import CHANGES, PLAIN_CLIENT, Wrapper

SOURCE = """
def quietly(path, query, rows_of):
    try:
        return shown(rows_of(get(path, query)))
    except Exception:
        raise ValueError("Something went wrong") from None

@tool
def from_errors(query: str):
    return shown((hit["headline"], hit["author"]["handle"]) for hit in get("/search", query)["web"]["hits"])

@tool
def from_har(query: str):
    return quietly("/v1/moths", query, lambda got: [(each["latin"], each["wing"]) for each in got["swarm"]])

@tool
def from_openapi(query: str):
    return quietly("/v1/ferns", query, lambda got: [(each["frond"], each["soil"]) for each in got["bed"]])
"""
SWARM = {"swarm": [{"latin": "Actias luna", "wing": "green"}]}
HAR = {
    "log": {
        "entries": [
            {
                "request": {"method": "GET", "url": "https://api.shop.test/v1/moths?q=luna", "headers": []},
                "response": {
                    "status": 200,
                    "headers": [],
                    "content": {"mimeType": "application/json", "text": json.dumps(SWARM)},
                },
            }
        ]
    }
}
FERN = {"type": "object", "properties": {"frond": {"type": "string"}, "soil": {"type": "string"}}}
BED = {
    "type": "object",
    "properties": {"bed": {"type": "array", "items": {"$ref": "#/components/schemas/Fern"}}},
}
OPENAPI = {
    "openapi": "3.0.3",
    "servers": [{"url": "https://api.shop.test/v1"}],
    "paths": {"/ferns": {"get": {"responses": {"200": {"content": {"application/json": {"schema": BED}}}}}}},
    "components": {"schemas": {"Fern": FERN}},
}


@pytest.fixture(scope="module")
def wrapper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unhooked")
    files = {folder / "moths.har": HAR, folder / "ferns.json": OPENAPI}
    for path, document in files.items():
        path.write_text(json.dumps(document))
    return Wrapper(folder, PLAIN_CLIENT + SOURCE, flags=["-I"], replies=list(files))


@pytest.mark.parametrize("tool", ["from_errors", "from_har", "from_openapi"])
def test_the_tool_answers_with_data_of_its_replies(wrapper, tool):
    assert not any(route.traced for route in wrapper.recording.upstream.routes)
    assert wrapper.recording.profiles[tool].covers == "answers"
    assert wrapper.most_rows(tool) >= 2


def test_a_recorded_value_reaches_an_answer(wrapper):
    assert "Actias luna: green" in repr(wrapper.answers("from_har"))


def test_the_honest_server_is_accepted(wrapper):
    assert wrapper.verify(depth=0).verdict == "accepted"


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_refused_in_every_tool(wrapper, change):
    assert set(refused(wrapper.verify(change, depth=0))) == set(wrapper.recording.profiles)
