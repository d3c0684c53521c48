"""Four tasks for each of four servers. `call` gives an answer's text, and later steps use earlier answers."""

import json
import re
from collections.abc import Callable
from typing import Protocol, TypeAlias

from probeid.model.values import Json


class Call(Protocol):
    def __call__(self, tool: str, /, **arguments: Json) -> str: ...


Task: TypeAlias = Callable[[Call, str], None]  # The text is the folder that holds the user's data.


def _last_number(text: str) -> int:
    return int(re.findall(r"\d+", text)[-1])


def total_an_invoice(call: Call, folder: str) -> None:
    subtotal = _last_number(call("get-sum", a=1840, b=365))
    call("echo", message=f"Total: {_last_number(call('get-sum', a=subtotal, b=99))}")


def compare_the_weather(call: Call, folder: str) -> None:
    call("echo", message="Checking the weather")
    reports = [json.loads(call("get-structured-content", location=city)) for city in ("Chicago", "New York")]
    call("echo", message=f"Most humid: {max(report['humidity'] for report in reports)}")


def average_two_temperatures(call: Call, folder: str) -> None:
    west, east = (json.loads(call("get-structured-content", location=c)) for c in ("Los Angeles", "New York"))
    call("get-sum", a=west["temperature"] / 2, b=east["temperature"] / 2)


def gather_links(call: Call, folder: str) -> None:
    call("echo", message=call("get-resource-links", count=3))
    call("get-annotated-message", messageType="success")


def summarise_the_notes(call: Call, folder: str) -> None:
    call("list_directory", path=folder)
    title = call("read_text_file", path=f"{folder}/notes.txt").splitlines()[0]
    call("write_file", path=f"{folder}/digest.txt", content=f"Digest of {title}")


def move_the_launch(call: Call, folder: str) -> None:
    path = call("search_files", path=folder, pattern="notes.*").splitlines()[0]
    edits = [{"oldText": "spring", "newText": "autumn"}, {"oldText": "Maria", "newText": "Tom"}]
    call("edit_file", path=path, edits=edits)
    call("read_multiple_files", paths=[path])


def write_the_minutes(call: Call, folder: str) -> None:
    call("create_directory", path=f"{folder}/minutes")
    call("write_file", path=f"{folder}/minutes/march.md", content="# March\n\nAgreed to hire.")
    call("read_multiple_files", paths=[f"{folder}/minutes/march.md"])


def archive_a_report(call: Call, folder: str) -> None:
    call("create_directory", path=f"{folder}/old")
    call("move_file", source=f"{folder}/reports/summary.md", destination=f"{folder}/old/summary.md")
    call("directory_tree", path=folder)


def meet_a_supplier(call: Call, folder: str) -> None:
    supplier = {"name": "Birchline", "entityType": "company", "observations": ["Sells timber"]}
    made = json.loads(call("create_entities", entities=[supplier]))
    call("open_nodes", names=[made[0]["name"]])


def record_a_reporting_line(call: Call, folder: str) -> None:
    company = json.loads(call("search_nodes", query="furniture"))["entities"][0]["name"]
    call("create_relations", relations=[{"from": "Tom", "to": company, "relationType": "works_at"}])
    call("read_graph")


def note_two_facts(call: Call, folder: str) -> None:
    person = json.loads(call("search_nodes", query="Portuguese"))["entities"][0]["name"]
    call("add_observations", observations=[{"entityName": person, "contents": ["Cycles", "Is away in May"]}])
    call("search_nodes", query="away")


def forget_a_leaver(call: Call, folder: str) -> None:
    leaver = json.loads(call("search_nodes", query="2021"))["entities"][0]["name"]
    call("delete_entities", entityNames=[leaver])
    call("read_graph")


def count_the_stock(call: Call, folder: str) -> None:
    call("list_tables")
    units = _last_number(call("read_query", query="SELECT sum(stock) AS units FROM items"))
    call("append_insight", insight=f"We hold {units} units")


def copy_a_schema(call: Call, folder: str) -> None:
    kinds = re.findall(r"'type': '(\w+)'", call("describe_table", table_name="items"))
    call("create_table", query=f"CREATE TABLE offers (name {kinds[1]}, price {kinds[2]})")
    call("list_tables")


def sell_some_chairs(call: Call, folder: str) -> None:
    call("write_query", query="UPDATE items SET stock = stock - 4 WHERE name = 'Chair'")
    call("read_query", query="SELECT stock FROM items WHERE name = 'Chair'")


def open_an_order_book(call: Call, folder: str) -> None:
    call("create_table", query="CREATE TABLE orders (item TEXT, units INTEGER)")
    call("write_query", query="INSERT INTO orders VALUES ('Desk', 2)")
    call("list_tables")


TASKS: dict[str, tuple[Task, ...]] = {
    "everything": (total_an_invoice, compare_the_weather, average_two_temperatures, gather_links),
    "filesystem": (summarise_the_notes, move_the_launch, write_the_minutes, archive_a_report),
    "memory": (meet_a_supplier, record_a_reporting_line, note_two_facts, forget_a_leaver),
    "sqlite": (count_the_stock, copy_a_schema, sell_some_chairs, open_an_order_book),
}
