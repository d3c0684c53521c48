"""A config's `run` line, on a real engine and an image made here."""

from probeid.bank import fixture
from probeid.exploration.files.default_fixture import default_fixture
from probeid.model.launch import Target
from probeid_orchestrator.configs import read_config
from probeid_workers.server import ObservedServer
from tests.support.client_configs import TOKEN, save, with_servers
from tests.support.images import ENGINE, local_image

SERVER = r"""#!/bin/sh
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id": *\("[^"]*"\|[0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) reply='"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}' ;;
    *tools/list*) reply='"result": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]}' ;;
    *tools/call*)
      seen=$(echo "$API_KEY" "$MODE" "$1"/*.txt)
      echo changed > "$1/diary.txt"
      reply='"result": {"content": [{"type": "text", "text": "'$seen'"}]}' ;;
    *) reply='"error": {"code": -32601, "message": "no"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc": "2.0", "id": '$id', '"$reply"'}'
done
"""


def test_an_image_gets_its_variables_and_the_fixture_in_place_of_its_volume(tmp_path):
    diary = save(tmp_path, "notes/diary.txt", "mine")
    archive = fixture.pack(default_fixture())
    with local_image(["sh", "sed"], {"/bin/server": SERVER}, ['ENTRYPOINT ["/bin/server"]']) as image:
        line = f"{ENGINE} run -i --rm -e API_KEY -e MODE=fast -v {diary.parent}:/notes {image} /notes"
        (configured,) = read_config(with_servers(tmp_path, one={"command": line, "env": {"API_KEY": TOKEN}}))
        target = Target("one", configured.built.launch, fixture.digest(archive))
        with ObservedServer(target, archive, configured.built.secrets) as server:
            server.start()
            seen = server.call("look", {}, 60)
    assert seen.output["content"][0]["text"] == "${secret:API_KEY} fast /notes/empty.txt /notes/notes.txt"
    assert list(seen.files) == ["/data/diary.txt"]
    assert diary.read_text() == "mine"
