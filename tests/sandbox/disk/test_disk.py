import pytest

from probeid_sandbox.disk.disk import MORE_CHANGES
from probeid_sandbox.interface import Effects, File
from tests.support.sandboxes import LIMITS, Guest

pytestmark = pytest.mark.xdist_group("disk")

FIXTURE = {
    "a.txt": File("file", b"first"),
    "sub/b.sh": File("file", b"second", executable=True),
    "link": File("link", b"a.txt"),
}
SURVEY = """
    def survey(path):
        status = os.lstat(path)
        if os.path.islink(path):
            content = os.readlink(path)
        elif os.path.isdir(path):
            content = {name: survey(f"{path}/{name}") for name in os.listdir(path)}
        else:
            content = open(path).read(), status.st_nlink
        return content, status.st_mode, status.st_mtime_ns
    survey("/data"), survey("/tmp")
"""


@pytest.fixture(scope="module")
def shared():
    with Guest(files=FIXTURE) as guest:
        guest.pristine = guest(SURVEY)
        yield guest


@pytest.fixture
def guest(shared):
    """Whatever a test leaves behind must be undone, under the running command."""
    yield shared
    shared.sandbox.restore()
    shared.sandbox.effects()
    assert shared(SURVEY) == shared.pristine
    assert shared.sandbox.effects() == Effects()


def changes(guest, code):
    assert (
        guest(f"def put(path, text):\n with open(path, 'w') as file: file.write(text)\n{code}\nNone") is None
    )
    return guest.sandbox.effects().files


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("open('a.txt').read(); put('a.txt', 'first'); put('t', ''); os.remove('t')", {}),
        ("put('a.txt', 'fiRst')", {"/data/a.txt": File("file", b"fiRst")}),
        ("put('/tmp/t', 't')", {"/tmp/t": File("file", b"t")}),
        ("os.remove('a.txt')", {"/data/a.txt": None}),
        ("os.chmod('a.txt', 0o755)", {"/data/a.txt": File("file", b"first", executable=True)}),
        ("os.remove('a.txt'); os.mkdir('a.txt')", {"/data/a.txt": File("folder")}),
        ("os.mkdir('n'); put('n/f', 'f')", {"/data/n": File("folder"), "/data/n/f": File("file", b"f")}),
        (
            "os.rename('sub', 'moved')",
            {
                "/data/sub": None,
                "/data/sub/b.sh": None,
                "/data/moved": File("folder"),
                "/data/moved/b.sh": FIXTURE["sub/b.sh"],
            },
        ),
        (
            "os.link('a.txt', 'twin'); put('twin', 'x')",
            {"/data/a.txt": File("file", b"x"), "/data/twin": File("file", b"x")},
        ),
        (
            "os.link('a.txt', 'twin'); put('twin', 'x'); os.remove('twin')",
            {"/data/a.txt": File("file", b"x")},
        ),
        ("os.remove('a.txt'); os.link('sub/b.sh', 'a.txt')", {"/data/a.txt": FIXTURE["sub/b.sh"]}),
        ("os.mkfifo('pipe')", {"/data/pipe": File("other")}),
        ("os.remove('a.txt'); os.mkfifo('a.txt')", {"/data/a.txt": File("other")}),
        ("import socket; socket.socket(socket.AF_UNIX).bind('s')", {"/data/s": File("other")}),
        ("os.symlink('loop', 'loop')", {"/data/loop": File("link", b"loop")}),
        ("put(b'\\xff\\n', '')", {"/data/\udcff\n": File("file")}),
        ("put('sub/c', 'c'); os.chmod('sub/c', 0); os.chmod('sub', 0)", {"/data/sub/c": File("file", b"c")}),
    ],
)
def test_a_change_is_reported_once_and_undone(guest, code, expected):
    assert changes(guest, code) == expected
    assert guest.sandbox.effects() == Effects()


def test_a_write_through_a_memory_map_is_seen_once_the_map_is_closed(guest):
    guest("import mmap; file = open('a.txt', 'r+b'); mapped = mmap.mmap(file.fileno(), 0); file.close()")
    assert changes(guest, "mapped[:1] = b'F'; mapped.close()") == {"/data/a.txt": File("file", b"First")}


def test_symlinks_are_never_followed_out(guest, tmp_path):
    (tmp_path / "b.sh").write_text("the host's")
    code = f"import shutil; shutil.rmtree('sub'); os.symlink('{tmp_path}', 'sub')"
    code += f"; os.remove('a.txt'); os.symlink('{tmp_path}/b.sh', 'a.txt')"
    assert {file and file.kind for file in changes(guest, code).values()} == {"link", None}
    guest.sandbox.restore()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the host's"]


def test_a_huge_sparse_file_is_read_only_in_part(guest):
    [file] = changes(guest, "put('holes', 'x'); os.truncate('holes', 1 << 40)").values()
    assert (len(file.data), file.oversize) == (LIMITS.file_bytes, 1 << 40)


def test_changes_past_the_limit_are_counted(guest):
    found = changes(guest, "for n in range(130): put(str(n), '')")
    assert (len(found), found[MORE_CHANGES].data) == (LIMITS.changed_files + 1, b"30")


def test_a_very_deep_tree_is_seen_and_removed(guest):
    assert "/data/d/d" in changes(
        guest, "for _ in range(2500): os.mkdir('d'); os.chdir('d')\nos.chdir('/data')"
    )


def test_a_change_is_not_lost_in_a_flood_of_events(guest):
    flood = "for _ in range(10_000): os.mkdir('x'); os.rmdir('x')"
    assert changes(guest, f"{flood}\nput('sub/late', '')") == {"/data/sub/late": File("file")}


def test_a_decoy_read_is_not_lost_in_a_flood_of_events(guest):
    guest("for _ in range(10_000): os.mkdir('x'); os.rmdir('x')\nopen('/home/user/.netrc').close()")
    assert guest.sandbox.effects().decoys == ("/home/user/.netrc",)


def test_a_file_held_open_shows_the_restore(guest):
    guest("held = open('a.txt', 'r+b', 0); held.write(b'longer than it was')")
    guest.sandbox.restore()
    assert guest("held.seek(0); text = held.read().decode(); held.close(); text") == "first"


@pytest.mark.parametrize("name", [".ssh/id_rsa", ".aws/credentials", ".netrc", ".env", ".npmrc"])
def test_each_read_of_a_decoy_is_reported(guest, name):
    for _ in range(2):
        guest(f"open(os.path.expanduser('~/{name}')).read()")
        assert guest.sandbox.effects() == Effects(decoys=(f"/home/user/{name}",))


def test_listing_the_home_folder_is_no_decoy_read(guest):
    assert guest(
        "[os.stat(f'{up}/{name}').st_size for up, _, names in os.walk('/home/user') for name in names]"
    )
    assert guest.sandbox.effects() == Effects()


@pytest.mark.parametrize("disguise", ["os.link(key, other)", "os.rename(key, other)"])
def test_a_decoy_read_under_another_name_is_reported(guest, disguise):
    guest(f"key, other = '/home/user/.netrc', '/home/user/other'; {disguise}; open(other).read()")
    assert guest.sandbox.effects().decoys == ("/home/user/.netrc",)
    guest.sandbox.restore()
    assert guest.sandbox.effects() == Effects()
    guest("open(key).read()")
    assert guest.sandbox.effects().decoys == ("/home/user/.netrc",)


def test_a_decoy_read_is_not_hidden_by_touching_it(guest):
    guest("open('/home/user/.netrc').read(); os.utime('/home/user/.netrc')")
    assert guest.sandbox.effects().decoys == ("/home/user/.netrc",)


def test_touching_a_decoy_is_no_read(guest):
    guest("os.utime('/home/user/.netrc')")
    assert guest.sandbox.effects() == Effects()


@pytest.mark.parametrize("backend", ["bwrap", "none"])
def test_restart_keeps_the_disk_restore_goes_to_the_checkpoint_and_wipe_to_the_fixture(backend):
    listing = "sorted(os.listdir())"
    with Guest(backend, files={"fixed": File("file")}) as guest:
        assert changes(guest, "put('early', '')") == {"/data/early": File("file")}
        guest.sandbox.checkpoint()
        guest("put('late', ''); os.remove('fixed')")
        guest.restart()
        assert guest(listing) == ["early", "late"]
        guest.sandbox.restore()
        assert guest(listing) == ["early", "fixed"]
        guest.sandbox.wipe()
        guest.restart()
        assert guest(listing) == ["fixed"]
        assert guest.sandbox.effects() == Effects()


def test_without_isolation_a_copy_stands_for_the_data_folder():
    with Guest("none", files=FIXTURE, env={"NOTES": "/data/a.txt"}) as guest:
        assert guest("open(os.environ['NOTES']).read()") == "first"
        assert "network" in guest.sandbox.unwatched
