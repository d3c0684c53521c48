"""What `/data` holds when the user gives no fixture."""

from probeid.bank.fixture import Member
from probeid.exploration.files.binary import png, workbook

_TEXTS = {
    "notes.txt": "Shopping list\nTwo loaves\nCafé au lait, 3 €\n\nCall Ada at 14:30\nTODO: gate\n",
    "empty.txt": "",
    "people.csv": 'name,city,age\nAda,London,36\nGrace,"New York, NY",45\nLinus,Helsinki,28\n美咲,東京,31\n',
    "settings.json": '{"title": "Sample", "retries": 3, "tags": ["red"], "owner": {"name": "Ada"}}\n',
    "docs/guide.md": "# Guide\n\nSome *emphasis* and `code`.\n\n## Steps\n\n1. Open it\n2. Read it\n",
    "docs/page.html": (
        "<!doctype html>\n<html><head><title>Harbour news</title></head><body>\n<h1>Harbour news</h1>\n"
        '<p>The <b>ferry</b> leaves at <a href="https://example.invalid/times">noon</a>.</p>\n'
        "<ul><li>Tickets</li><li>Maps &amp; guides</li></ul>\n</body></html>\n"
    ),
    "docs/Meeting notes.txt": "Agenda\r\nBudget review\r\nNext steps\r\n",
    "src/main.py": 'def greet(name):\n    return f"Hello, {name}"\n\n\nprint(greet("world"))\n',
    "src/config.yaml": "service:\n  name: sample\n  port: 8080\n",
}
_STOCK: list[list[str | float]] = [
    ["Item", "Count", "Price", "Total"],
    ["Bolt", 40, 0.25, "=B2*C2"],
    ["Hinge", 6, 3.5, "=B3*C3"],
    ["Latch", 11, 2, "=B4*C4"],
]


def default_fixture() -> dict[str, Member]:
    files = {name: text.encode() for name, text in _TEXTS.items()}
    files |= {"picture.png": png(8, 6), "stock.xlsx": workbook({"Stock": _STOCK})}
    folders = {name: Member("folder") for name in ("archive", "docs", "src")}
    return folders | {name: Member("file", data) for name, data in files.items()}
