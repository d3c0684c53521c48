"""What `admit --replace` keeps, and the record that it leaves."""

from datetime import datetime, timedelta

import pytest

from tests.support.command import Workspace
from tests.support.toy import toy

SHOP = """
import os

@tool
def price(item: str):
    return f"{item} costs 3 {os.environ.get('CURRENCY')}"

@tool
def stock(item: str):
    return len(item)

@tool
def close(item: str):
    return "closed"
"""
UPDATE = SHOP.replace("costs 3", "costs 4").replace("@tool\ndef stock", "def stock")
TOKEN = "kq83-vvz1-77ab-plmo"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    (tmp_path / "project").mkdir()
    project = Workspace(tmp_path / "project")
    settings = ["--env=CURRENCY=zloty", "--secret=SHOP_TOKEN", "--tool=price", "--tool=stock", "--expires=30"]
    project.run("admit", "shop", "--probes=8", *settings, "--", *toy(tmp_path, SHOP))
    return project


def settings_of(project):
    bank = project.json("show", "shop")
    lifetime = datetime.fromisoformat(bank["expires"]) - datetime.fromisoformat(bank["created"])
    probed = sorted(tool["name"] for tool in bank["tools"] if tool["entries"])
    return bank["launch"].get("env", {}), probed, lifetime


def test_an_update_keeps_the_settings_and_leaves_a_record(project, tmp_path):
    banks = project.folder / "store" / "banks"
    assert [path.name for path in banks.iterdir()] == ["shop.bank"]
    earlier = project.json("show", "shop")["digest"]
    flags = ["--replace", "--probes=8", "--secret=SHOP_TOKEN", f"--reason=New prices, tried with {TOKEN}"]
    said = project.run("admit", "shop", *flags, "--", *toy(tmp_path, UPDATE, "update")).stderr

    env = {"CURRENCY": "zloty", "SHOP_TOKEN": "${secret:SHOP_TOKEN}"}
    assert settings_of(project) == (env, ["price"], timedelta(30))
    assert "Kept from the earlier admission: --env CURRENCY." in said
    assert str(banks / "shop.2.approval.md") in said
    record = (banks / "shop.2.approval.md").read_text()
    digests = (earlier, project.json("show", "shop")["digest"])
    for fact in ("New prices", "`price` gives another answer", "`stock` was removed", "server.py", *digests):
        assert fact in record
    for private in (TOKEN, "zloty", "costs"):
        assert private not in record
    assert project.run("show").stdout == "shop\n"


def test_a_secret_is_not_passed_on_and_reset_keeps_nothing(project, tmp_path):
    command = ["--probes=8", "--", *toy(tmp_path, UPDATE, "update")]
    said = project.run("admit", "shop", "--replace", "--expires=5", *command).stderr
    assert "Not kept unless you give them again: the secret SHOP_TOKEN." in said
    assert settings_of(project) == ({"CURRENCY": "zloty"}, ["price"], timedelta(5))

    assert "goes with --replace" in project.run("admit", "shop", "--reset", *command, code=2).stderr
    project.run("admit", "shop", "--replace", "--reset", *command)
    assert settings_of(project) == ({}, ["close", "price"], timedelta(365))
    assert len(list((project.folder / "store" / "banks").glob("*.approval.md"))) == 2
