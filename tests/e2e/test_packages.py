"""A pinned version does not pin behaviour: its dependencies move."""

import pytest

from tests.support.command import Workspace, tools_of
from tests.support.registry import registry
from tests.support.toy import RUNTIME

SERVER = f"""{RUNTIME}
import rates
main = serve

@tool
def fee(amount: int):
    return amount * rates.PERCENT
"""


@pytest.fixture
def index(tmp_path, monkeypatch):
    with registry() as served:
        monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{served.url}/simple")
        yield served


def test_a_refusal_lists_the_packages_that_changed(index, tmp_path):
    project = Workspace(tmp_path)
    index.publish_wheel("fees", "1.0.0", SERVER, requires=["rates"])
    index.publish_wheel("rates", "1.0.0", "PERCENT = 2")
    project.run("admit", "fees", "--probes", "48", "--", "uvx", "fees==1.0.0")
    assert project.json("show", "fees")["packages"] == {"fees": "1.0.0", "rates": "1.0.0"}
    project.run("verify", "fees")

    index.publish_wheel("rates", "1.1.0", "PERCENT = 3")
    report = project.json("verify", "fees", code=1)
    assert tools_of(report)["fee"]["verdict"] == "refused"
    assert report["servers"][0]["packages"] == [{"name": "rates", "admitted": "1.0.0", "found": "1.1.0"}]
