"""Which bank a server has, when several projects use its name. The end-to-end tests admit such servers."""

import json
from pathlib import Path

from probeid_orchestrator.configs import read_config
from probeid_orchestrator.configs.names import with_bank_names
from probeid_orchestrator.store import Home, Store
from tests.support.client_configs import save, with_servers


def names(folder, *configs, asked=()):
    servers = [server for config in configs for server in read_config(config)]
    store = Store(folder / ".probeid", Home(folder / "home"))
    return [server.name for server in with_bank_names(servers, store, asked, admitting=True)]


def test_a_project_is_named_by_as_much_of_its_path_as_sets_it_apart(tmp_path):
    commands = {"/work/api": "a", "/play/api": "b", "/work/web": "c", "/work/same": "a"}
    projects = {folder: {"mcpServers": {"db": {"command": one}}} for folder, one in commands.items()}
    config = save(Path.home(), ".claude.json", json.dumps({"projects": projects}))
    assert names(tmp_path, config) == ["db", "db@play-api", "db@web", "db"]


def test_the_project_of_the_store_has_the_plain_name_and_its_clients_share_it(tmp_path):
    places = ("user/.cursor/mcp.json", "user/.kiro/settings/mcp.json", ".mcp.json", ".amazonq/mcp.json")
    configs = [with_servers(tmp_path, place, db={"command": f"s{n}"}) for n, place in enumerate(places)]
    assert names(tmp_path, *configs) == ["db@user", "db@user", "db", "db"]


def test_a_name_of_its_own_can_be_asked_for(tmp_path):
    config = with_servers(tmp_path, "apps/web/.mcp.json", db={"command": "a"})
    assert (names(tmp_path, config), names(tmp_path, config, asked=["db@web"])) == (["db"], ["db@web"])
