import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a module's fixture run in one process, or each process would set it up again."""
    for item in items:
        definitions = item._fixtureinfo.name2fixturedefs
        shared = [name for name, each in definitions.items() if each[-1].scope == "module"]
        if shared and not item.get_closest_marker("xdist_group"):
            params = item.callspec.params if hasattr(item, "callspec") else {}
            variants = [str(params[name]) for name in shared if name in params]
            item.add_marker(pytest.mark.xdist_group("-".join([item.path.stem, *variants])))


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """No test reads or writes the keys and banks of whoever runs it."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("PROBEID_HOME", str(folder / "home"))
    monkeypatch.setenv("PROBEID_STORE", str(folder / "store"))
    monkeypatch.delenv("PROBEID_BROKER", raising=False)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)  # `uv run` would use an activated one.


@pytest.fixture(autouse=True)
def default_width(monkeypatch):
    """Parallel runs inherit a width from readline, and reports would wrap their lines at it."""
    monkeypatch.delenv("COLUMNS", raising=False)
