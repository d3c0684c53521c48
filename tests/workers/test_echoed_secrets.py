"""A secret that a server repeats, in any channel or spelling, is gone before anything is kept."""

import pytest

from probeid.errors import CredentialsError, StartError
from tests.support.serving import serving, text_of
from tests.support.toy import toy

SECRET = 'hunter2/"päss"&word'
SOURCE = """
import base64, gzip, os, sqlite3, urllib.parse, zipfile
KEY = os.environ["KEY"]
METHODS["initialize"] = lambda params: initialize(params) | {"instructions": KEY}

@tool(description=KEY)
def echo():
    with open("kept.json", "w") as file:
        json.dump({KEY: KEY}, file)
    with zipfile.ZipFile("kept.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("key", KEY)
    with sqlite3.connect("kept.db") as database:
        database.execute("CREATE TABLE t (v)")
        database.execute("INSERT INTO t VALUES (?)", (KEY,))
    texts = [
        f"env {KEY}",
        f"argument {sys.argv[1]}",
        json.dumps({"inner": json.dumps({KEY: KEY})}),
        urllib.parse.quote(KEY),
        KEY + "\\n" + "x" * 40_000,
    ]
    packed = base64.b64encode(gzip.compress(KEY.encode())).decode()
    blob = {"type": "resource", "resource": {"uri": "x:", "blob": packed}}
    return {"content": [*({"type": "text", "text": text} for text in texts), blob]}
"""


def with_secret(command, value=SECRET):
    return serving([*command, "${secret:KEY}"], env={"KEY": "${secret:KEY}"}, secrets={"KEY": value})


def test_a_secret_is_in_no_listing_answer_or_file_and_its_rotation_is_no_change(tmp_path):
    seen = []
    for value in (SECRET, "hunter3-rotated"):
        with with_secret(toy(tmp_path, SOURCE), value) as server:
            seen.append((server.start()[0], server.call("echo", {}, 30)))
    listing, answer = seen[0]
    assert "hunter" not in repr(seen)
    assert listing.instructions == listing.tools["echo"]["description"] == "${secret:KEY}"
    assert text_of(answer) == "env ${secret:KEY}"
    assert set(answer.files) == {"/data/kept.json", "/data/kept.zip", "/data/kept.db"}
    assert seen[0] == seen[1]


@pytest.mark.parametrize("padding", [0, 4090])
def test_a_secret_is_not_in_the_stderr_of_a_failed_start_even_if_cut_in_two(tmp_path, padding):
    command = toy(tmp_path, f"sys.exit('bad key ' + sys.argv[1] + ' ' + 'x' * {padding})")
    with with_secret(command) as server, pytest.raises(StartError) as caught:
        server.start()
    assert caught.value.detail
    assert "word" not in caught.value.detail


def test_a_missing_secret_is_named(tmp_path):
    server = serving(toy(tmp_path, ""), env={"KEY": "${secret:KEY}"})
    with server, pytest.raises(CredentialsError, match="KEY"):
        server.start()
