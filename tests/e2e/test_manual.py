"""The manual's commands work as typed, and the manual matches the product."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import click
import pytest

from probeid import limits
from probeid_orchestrator.cli import probeid
from tests.support.command import PROBEID, Workspace
from tests.support.toy import toy

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
PACKAGES = [CHECKOUT / "probeid", *CHECKOUT.glob("*/probeid_*/")]
ROOTS = [CHECKOUT, *PACKAGES]
STORE_FOLDERS = {"census"}  # Also the name of a sub-package.
SHOP = """
@tool
def price(count: int):
    return {"total": count * 3}
"""


def source_code():
    return "\n".join(file.read_text() for package in PACKAGES for file in package.rglob("*.py"))


def commands_in(text):
    return [line for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) for line in block.splitlines()]


def type_in(lines, folder, functions=()):
    env = os.environ | {"PATH": f"{Path(PROBEID).parent}:{os.environ['PATH']}"}
    del env["PROBEID_STORE"]
    assert lines
    for line in lines:
        done = subprocess.run(
            ["bash", "-c", "\n".join([*functions, line])],
            cwd=folder,
            env=env,
            input="",
            capture_output=True,
            text=True,
        )
        stated = re.search(r"# exits (\d)", line)
        assert done.returncode == (int(stated[1]) if stated else 0), f"{line}\n{done.stdout}{done.stderr}"


def test_the_guide_leads_to_a_failing_and_then_an_approved_check(tmp_path):
    project = Workspace(tmp_path / "project")
    project.config(shop=toy(project.folder, SHOP)).rename(project.folder / ".mcp.json")
    guide = (CHECKOUT / "docs" / "guide.md").read_text()
    before, after = map(commands_in, guide.split("<!-- The test changes the server here. -->"))
    functions = [line for line in before if re.match(r"\w+\(\)", line)]
    type_in(before, project.folder, functions)
    toy(project.folder, SHOP.replace("* 3", "* 4"))
    type_in(after, project.folder, functions)


def test_the_readme_admits_and_verifies_a_real_server(tmp_path):
    lines = [
        line
        for line in commands_in(PAGES[0].read_text())
        if line.startswith(("probeid admit", "probeid verify"))
    ]
    assert "npx -y" in lines[0]
    type_in([lines[0].replace(" -- ", " --probes 4 -- "), lines[1]], tmp_path)  # A small bank, for speed.


def every_command(command=probeid, words=()):
    yield words, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from every_command(command.get_command(context, name), (*words, name))


def test_the_manual_names_every_command_and_flag():
    manual = "\n".join(page.read_text() for page in PAGES)
    reference = (CHECKOUT / "docs" / "commands.md").read_text()
    for words, command in every_command():
        assert len(words) != 1 or re.search(rf"`{words[0]}[ `]", reference), words
        flags = [max(option.opts, key=len) for option in command.params if isinstance(option, click.Option)]
        assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", manual)] == [], words


def test_the_reference_names_every_json_format_and_variable():
    source = source_code()
    formats = set(re.findall(r'"(probeid\.\w+/\d+)"', source))
    variables = set(re.findall(r'"(PROBEID_[A-Z_]*[A-Z])"', source))
    assert "probeid.report/1" in formats and "PROBEID_HOME" in variables
    manual = "\n".join(page.read_text() for page in PAGES)
    assert {name for name in formats | variables if name not in manual} == set()


def test_the_public_python_names_are_those_listed():
    page = (CHECKOUT / "docs" / "python.md").read_text()
    rows = re.findall(r"^\| (`probeid.*) \| (.*) \|$", page, re.MULTILINE)
    assert rows
    for modules, cell in rows:
        listed = set(re.findall(r"`(\w+)`", cell))
        for module in map(importlib.import_module, re.findall(r"`([\w.]+)`", modules)):
            assert [name for name in listed if not hasattr(module, name)] == []
            assert listed == set(getattr(module, "__all__", listed))


def test_the_page_of_limits_is_current():
    page = subprocess.check_output(
        [Path(PROBEID).with_name("python"), CHECKOUT / "scripts" / "limits_page.py"], text=True
    )
    assert page == (CHECKOUT / "docs" / "limits.md").read_text(), (
        "run scripts/limits_page.py > docs/limits.md"
    )
    assert f"- `TOOLS_PER_SERVER`: {limits.TOOLS_PER_SERVER:,}." in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_paths_of_code_exist(page):
    """A path may start at the checkout or at a package. One that starts otherwise is a user's."""
    text = page.read_text()
    starts = {each.name for root in ROOTS for each in root.iterdir() if each.is_dir()} - STORE_FOLDERS
    for path in re.findall(r"[` ]([a-z_]+/[\w./-]*)(?=[` ])", text):
        if path.split("/")[0] in starts or path.endswith(".py"):
            assert any((root / path).exists() for root in ROOTS), path
    for module in re.findall(r"(?:-m|--app) ((?:benchmarks|probeid)\w*\.[\w.]+)", text):
        assert importlib.util.find_spec(module), module


def test_the_map_and_the_glossary_match_the_code():
    page = (CHECKOUT / "docs" / "architecture.md").read_text()
    mapped = {
        CHECKOUT / package / folder
        for package, lines in re.findall(r"^(\S+/).*\n((?:  .*\n)+)", page, re.MULTILINE)
        for folder in re.findall(r"^  (\w+)/", lines, re.MULTILINE)
    }
    assert mapped == {file.parent for package in PACKAGES for file in package.glob("*/__init__.py")}
    terms = set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE))
    assert "Bank" in terms and terms <= set(re.findall(r"^class (\w+)", source_code(), re.MULTILINE))
