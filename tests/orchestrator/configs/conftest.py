import pytest

from tests.support.client_configs import move_in


@pytest.fixture(autouse=True)
def own_machine(tmp_path, monkeypatch):
    move_in(tmp_path, monkeypatch)
