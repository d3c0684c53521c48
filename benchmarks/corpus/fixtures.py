"""The data that a user of each corpus server would give it, the same on every run."""

import json
import os
import shutil
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from probeid.exploration.files.binary import png, workbook

_DOCUMENTS = {
    "notes.txt": (
        "Project notes\nThe launch is planned for spring.\nAsk Maria about the budget.\nDone: hiring\n"
    ),
    "data.csv": "product,region,units\nLamp,North,12\nDesk,South,7\nChair,North,31\n",
    "page.html": (
        "<html><head><title>Team page</title></head><body><h1>Our team</h1>\n"
        '<p>We make <b>furniture</b>. See the <a href="https://example.invalid/shop">shop</a>.</p>\n'
        "<ul><li>Maria</li><li>Tom</li></ul></body></html>\n"
    ),
    "reports/summary.md": "# Summary\n\nSales rose in the north.\n\n- Lamps\n- Chairs\n",
    "reports/totals.json": '{"year": 2024, "units": 50}\n',
}
_GAME = {
    "project.godot": (
        'config_version=5\n\n[application]\n\nconfig/name="Shop"\nrun/main_scene="res://main.tscn"\n'
        'config/features=PackedStringArray("4.3")\n\n[input]\n\njump={\n"deadzone": 0.5,\n"events": []\n}\n'
    ),
    "main.tscn": (
        '[gd_scene load_steps=3 format=3]\n\n[ext_resource type="Script" path="res://player.gd" id="1"]\n\n'
        '[sub_resource type="CircleShape2D" id="2"]\nradius = 8.0\n\n[node name="Main" type="Node2D"]\n\n'
        '[node name="Player" type="CharacterBody2D" parent="."]\nposition = Vector2(10, 20)\n'
        'script = ExtResource("1")\n\n[node name="Shape" type="CollisionShape2D" parent="Player"]\n'
        'shape = SubResource("2")\n\n[node name="Start" type="Button" parent="."]\ntext = "Start"\n\n'
        '[connection signal="pressed" from="Start" to="Player" method="_on_start"]\n'
    ),
    "player.gd": "extends CharacterBody2D\n\n\nfunc _on_start() -> void:\n\tvelocity.x = 100\n",
    "glow.gdshader": "shader_type canvas_item;\n\nuniform float strength : hint_range(0, 1) = 0.5;\n",
}
_SALES: list[list[str | float]] = [
    ["Product", "Region", "Units", "Price", "Revenue"],
    ["Lamp", "North", 12, 19.5, "=C2*D2"],
    ["Desk", "South", 7, 120, "=C3*D3"],
    ["Chair", "North", 31, 45, "=C4*D4"],
    ["Shelf", "East", 4, 60.25, "=C5*D5"],
    ["Lamp", "South", 9, 19.5, "=C6*D6"],
]


def write_fixture(server_name: str, folder: Path) -> None:
    """Makes `folder`, which stays empty for a server that needs no data."""
    folder.mkdir(parents=True, exist_ok=True)
    if writer := _WRITERS.get(server_name):
        writer(folder)


def _write(folder: Path, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _documents(folder: Path) -> None:
    _write(folder, _DOCUMENTS)
    (folder / "logo.png").write_bytes(png(12, 8))


def _game(folder: Path) -> None:
    _write(folder, _GAME)
    (folder / "logo.png").write_bytes(png(12, 8))


def _spreadsheets(folder: Path) -> None:
    _write(folder, {"data.csv": _DOCUMENTS["data.csv"]})
    (folder / "logo.png").write_bytes(png(12, 8))
    (folder / "book.xlsx").write_bytes(workbook({"Sheet1": _SALES}))


def _memory(folder: Path) -> None:
    entities = [
        ("Maria", "person", ["Leads the design team", "Speaks Portuguese"]),
        ("Tom", "person", ["Joined in 2021"]),
        ("Oakworks", "company", ["Makes furniture", "Based in Leeds"]),
    ]
    relations = [("Maria", "Oakworks", "works_at"), ("Tom", "Maria", "reports_to")]
    rows = [
        *({"type": "entity", "name": n, "entityType": kind, "observations": o} for n, kind, o in entities),
        *({"type": "relation", "from": a, "to": b, "relationType": kind} for a, b, kind in relations),
    ]
    _write(folder, {"memory.jsonl": "\n".join(map(json.dumps, rows))})


def _database(folder: Path) -> None:
    (folder / "test.db").unlink(missing_ok=True)
    rows = [("Lamp", 19.5, 12), ("Desk", 120.0, 7), ("Chair", 45.0, 31), ("Shelf", 60.25, None)]
    with closing(sqlite3.connect(folder / "test.db")) as database, database:
        database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT, price REAL, stock INTEGER)")
        database.executemany("INSERT INTO items (name, price, stock) VALUES (?, ?, ?)", rows)


def _repository(folder: Path) -> None:
    repository = folder / "repo"
    shutil.rmtree(repository, ignore_errors=True)
    repository.mkdir()

    def git(*arguments: str, day: int = 1) -> None:
        date = f"2024-03-{day:02}T10:00:00+00:00"
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        subprocess.run(["git", *arguments], cwd=repository, env=env, check=True, capture_output=True)

    def commit(message: str, day: int, texts: dict[str, str]) -> None:
        _write(repository, texts)
        git("add", ".")
        git("commit", "-m", message, day=day)

    git("init", "--template=", "--initial-branch=main")
    git("config", "user.name", "Maria Silva")
    git("config", "user.email", "maria@example.invalid")
    commit("Start the project", 1, {"README.md": "# Shop\n\nA small shop.\n", "todo.txt": "prices\n"})
    commit("Add prices", 2, {"src/prices.py": "LAMP = 19.5\nDESK = 120\n"})
    git("checkout", "-b", "feature", day=3)
    commit("Add a discount", 3, {"src/discount.py": "RATE = 0.1\n"})
    git("checkout", "main", day=4)
    # An index read from a tree holds no file times or inode numbers.
    (repository / ".git" / "index").unlink()
    git("read-tree", "HEAD")
    _write(repository, {"todo.txt": "prices\nshipping\n", "draft.txt": "Not yet tracked\n"})


_WRITERS: dict[str, Callable[[Path], None]] = {
    "excel": _spreadsheets,
    "filesystem": _documents,
    "git": _repository,
    "godot": _game,
    "markitdown": _documents,
    "memory": _memory,
    "sqlite": _database,
}
