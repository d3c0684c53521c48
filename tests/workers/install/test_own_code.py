import pytest

from probeid.model.launch import Launch, Target
from probeid_workers.install.own_code import own_files

SCRIPT = "#!/bin/python\nimport sys\nfrom corp.weather.cli import main\nsys.exit(main())\n"
SITE = "venv/lib/python3.11/site-packages"
FILES = {
    "elsewhere.js": "",
    "node_modules/weather/package.json": '{"name": "weather"}',
    "node_modules/weather/dist/package.json": '{"type": "module"}',
    "node_modules/weather/dist/index.js": "#!/usr/bin/env node\n",
    "node_modules/weather/dist/index.d.ts": "",
    "node_modules/weather/dist/index.test.js": "",
    "node_modules/weather/lib/api.js": "",
    "node_modules/weather/node_modules/inner/index.js": "",
    "node_modules/other/index.js": "",
    "venv/bin/weather": SCRIPT,
    f"{SITE}/corp/weather/cli.py": "",
    f"{SITE}/corp/other/cli.py": "",
    f"{SITE}/weather-1.dist-info/RECORD": "corp/weather/cli.py,,\n../../../../loose/server.py,,\n",
    "loose/server.py": "import json\nfrom tools import forecast\n",
    "loose/tools/forecast.py": "import units\n",
    "loose/units.py": "",
    "loose/unrelated.py": "",
}
NODE = ["node_modules/weather/dist/index.js", "node_modules/weather/lib/api.js"]


@pytest.fixture
def found(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "node_modules/.bin").mkdir()
    (tmp_path / "node_modules/.bin/weather").symlink_to("../weather/dist/index.js")
    (tmp_path / "node_modules/weather/out.js").symlink_to(tmp_path / "elsewhere.js")
    (tmp_path / "node_modules/weather/out").symlink_to(tmp_path / "node_modules/other")

    def found(line, **settings):
        launch = Launch(command=tuple(line.replace("~", str(tmp_path)).split()), **settings)
        files = own_files(Target("weather", launch, ""))
        assert list(files) == list(map(str, files.values()))
        return [str(file.relative_to(tmp_path)) for file in files.values()]

    return found


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("~/node_modules/.bin/weather --stdio", NODE),
        ("node --no-warnings ~/node_modules/weather/dist/index.js", NODE),
        ("~/venv/bin/weather", [f"{SITE}/corp/weather/cli.py"]),
        ("~/venv/bin/python -m corp.weather.cli", [f"{SITE}/corp/weather/cli.py"]),
        ("python3 ~/loose/server.py", ["loose/server.py", "loose/tools/forecast.py", "loose/units.py"]),
        ("/bin/cat ~/loose/server.py", []),
        ("docker run -i weather", []),
    ],
)
def test_only_the_files_of_the_servers_own_package_are_found(found, line, expected):
    assert found(line) == expected


def test_a_strangers_launch_names_nothing_of_the_host(found):
    assert found("python3 ~/loose/server.py", untrusted=True) == []
