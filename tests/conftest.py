import pytest


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """No test reads or writes the keys and banks of whoever runs it."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("PROBEID_HOME", str(folder / "home"))
    monkeypatch.setenv("PROBEID_STORE", str(folder / "store"))
    monkeypatch.delenv("PROBEID_BROKER", raising=False)


@pytest.fixture(autouse=True)
def default_width(monkeypatch):
    """Parallel runs inherit a width from readline, and reports would wrap their lines at it."""
    monkeypatch.delenv("COLUMNS", raising=False)
