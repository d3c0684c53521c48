import os

import pytest

from probeid import limits
from probeid.code.inventory import compare_code
from probeid.model.launch import Launch, Target
from probeid_workers.install.digests import content
from probeid_workers.install.digests.take import take_inventory

SITE = "lib/python3.11/site-packages"
NODE = {
    "node_modules/@corp/weather/dist/index.js": "",
    "node_modules/@corp/weather/package.json": '{"name": "weather"}',
    "node_modules/@corp/weather/cities.csv": "",
    "node_modules/@corp/weather/node_modules/units/index.js": "1",
    "node_modules/.package-lock.json": "HERE",
}
PYTHON = {
    "bin/weather": "#!HERE/bin/python\nfrom weather import main\nsys.exit(main())\n",
    "pyvenv.cfg": "",
    f"{SITE}/weather/__init__.py": "",
    f"{SITE}/weather/cities.csv": "",
    f"{SITE}/weather/__pycache__/__init__.pyc": "HERE",
    f"{SITE}/weather-1.dist-info/RECORD": "weather/__init__.py,,\nweather/cities.csv,HERE,\n",
    f"{SITE}/si.py": "1",
    f"{SITE}/units-1.dist-info/RECORD": "si.py,,\n",
    f"{SITE}/units-1.dist-info/direct_url.json": "HERE",
}


def install(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("HERE", str(folder)))
    program = folder / next(iter(files))
    program.chmod(0o755)
    return Target("weather", Launch(command=(str(program),)), "")


@pytest.mark.parametrize(
    ("files", "own", "dependency"),
    [
        (NODE, ["cities.csv", "dist/index.js", "package.json"], list(NODE)[3]),
        (PYTHON, ["weather", "weather/__init__.py", "weather/cities.csv"], f"{SITE}/si.py"),
    ],
)
def test_digests_follow_content_and_not_place_or_time(tmp_path, monkeypatch, files, own, dependency):
    monkeypatch.setattr(content, "_CLOCK_TICK_NANOSECONDS", 0)  # So that these new files are cached.
    target = install(tmp_path / "one", files)
    admitted = take_inventory(target)
    assert (list(admitted.files), list(admitted.packages)) == (own, ["units"])
    assert take_inventory(install(tmp_path / "other", files)) == admitted

    changed = tmp_path / "one" / dependency
    before = changed.stat()
    changed.write_text("2")
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compare_code(admitted, take_inventory(target)).packages == ("units",)

    monkeypatch.setattr(limits, "INVENTORY_ENTRIES", 2)
    assert compare_code(admitted, take_inventory(target)).state == "unknown"


NODE_PROJECT = {
    "index.js": "#!/usr/bin/env node\n",
    "package.json": '{"name": "weather"}',
    "rates.json": "1",
    "vendor/calc.js": "1",
    "test/index.js": "1",
}
SCRIPT = {
    "server.py": "#!/usr/bin/env python3\nimport os, helpers as h, test_runner\nopen('rules.csv')\n",
    "helpers.py": "1",
    "test_runner.py": "1",
    "rules.csv": "1",
}


@pytest.mark.parametrize("files", [NODE_PROJECT, SCRIPT])
def test_all_that_a_local_project_may_load_is_in_its_digests(tmp_path, monkeypatch, files):
    target = install(tmp_path / "one", files)
    admitted = take_inventory(target)
    for name in (name for name, text in files.items() if text == "1"):
        found = take_inventory(install(tmp_path / "other", files | {name: "22"}))
        assert compare_code(admitted, found).files == (name,)

    monkeypatch.setattr(limits, "OWN_FILES", 2)
    assert compare_code(admitted, take_inventory(target)).state == "unknown"
