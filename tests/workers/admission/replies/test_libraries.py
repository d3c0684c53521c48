"""Replies are learned through the common HTTP and validation libraries of Node and Python."""

import pytest

from tests.support.admitted import refused
from tests.support.wrappers import CHANGES, NodeWrapper, PythonWrapper

PYTHON = """
import asyncio, datetime, re, typing
import aiohttp, httpx, pydantic, requests

client = httpx.Client(base_url=API)

class Maker(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")
    brand: str
    site: pydantic.HttpUrl

class Lamp(pydantic.BaseModel):
    label: str = pydantic.Field(alias="displayLabel")
    maker: Maker
    socket: typing.Literal["screw", "pin"]
    watts: int = pydantic.Field(gt=0, lt=10)
    made: datetime.datetime
    size: tuple[float, float]
    note: str | None = None

@tool
def with_httpx(query: str):
    found = client.get("/search", params={FIELD: query}).raise_for_status().json()
    hits = found["web"]["hits"]
    return shown((hit["headline"].strip(), hit.get("author", {}).get("handle")) for hit in hits)

@tool
def with_requests(query: str):
    found = requests.post(f"{API}/books/find", data={FIELD: query}).json()
    if found["status"] != "FOUND":
        raise ValueError("The search failed")
    return shown((book["title"], book["isbn"]) for book in found["shelf"])

@tool
def with_aiohttp(query: str):
    async def films():
        async with aiohttp.ClientSession() as session:
            return await (await session.get(f"{API}/films", params={FIELD: query})).json()
    return shown((film["name"], film["director"]) for film in asyncio.run(films()))

@tool
def with_pydantic(query: str):
    found = client.get("/lamps", params={FIELD: query}).raise_for_status().json()
    return shown((lamp.label, lamp.maker.brand) for lamp in [Lamp(**each) for each in found["lamps"]])

@tool
def with_pydantic_json(query: str):
    body = client.get("/stock", params={FIELD: query}).raise_for_status().content
    lamps = pydantic.TypeAdapter(list[Lamp]).validate_json(body)
    return shown((lamp.label, lamp.maker.brand) for lamp in lamps)

@tool
def with_page_numbers(query: str):
    rows, page = [], 1
    while songs := client.get("/songs", params={FIELD: query, "page": page}).raise_for_status().json():
        rows += [(song["title"], song["singer"]) for song in songs]
        page += 1
    return shown(rows)

@tool
def with_next_url(query: str):
    rows, url = [], httpx.URL("/birds", params={FIELD: query})
    while url:
        page = client.get(url).raise_for_status().json()
        rows += [(bird["name"], bird["habitat"]) for bird in page["results"]]
        url = page["next"]
    return shown(rows)

@tool
def with_map_and_nested_cursor(query: str):
    page = client.get("/maps", params={FIELD: query}).raise_for_status().json()
    for key, sheet in page["sheets"].items():
        re.findall("a", sheet["legend"])
        while "continue" in page:
            params = {FIELD: query, "cursor": page["continue"]["towns"]}
            page = client.get("/maps", params=params).raise_for_status().json()
            sheet["towns"] += page["sheets"][key]["towns"]
        return shown((town["name"], town["mayor"]) for town in sheet["towns"])
"""
PAGING_TOOLS = {"with_cursor", "with_page_numbers", "with_next_url"}


@pytest.fixture(scope="module", params=["node", "python"])
def wrapper(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return (
        NodeWrapper(folder, probes=8) if request.param == "node" else PythonWrapper(folder, PYTHON, probes=8)
    )


def test_every_tool_answers_with_data_of_its_replies(wrapper):
    profiles = wrapper.recording.profiles
    assert {tool: each.covers for tool, each in profiles.items()} == dict.fromkeys(profiles, "answers")
    assert [tool for tool in profiles if wrapper.most_rows(tool) < 3] == []


def test_paging_goes_past_the_first_page_and_ends(wrapper):
    tools = PAGING_TOOLS & set(wrapper.recording.profiles)
    assert tools
    for tool in tools:
        assert 6 <= wrapper.most_rows(tool) <= 8, tool


def test_the_honest_server_is_accepted(wrapper):
    report = wrapper.verify(depth=0)
    assert report.verdict == "accepted", [(tool.name, tool.reason) for tool in report.tools]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_refused_in_every_tool(wrapper, change):
    assert set(refused(wrapper.verify(change, depth=0))) == set(wrapper.recording.profiles)
