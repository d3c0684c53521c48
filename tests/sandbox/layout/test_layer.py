"""The writable copy of the folders around a server's code."""

import os
import shutil

import pytest

from probeid_sandbox.interface import Effects, File, Layer
from probeid_sandbox.limits import LAYER_BYTES, LAYER_ENTRIES
from tests.support.banks import files_in
from tests.support.client_configs import save
from tests.support.images import ENGINE
from tests.support.sandboxes import Guest

IN_A_CONTAINER = pytest.param(
    ENGINE,
    marks=[
        pytest.mark.xdist_group("containers"),
        pytest.mark.skipif(not shutil.which(ENGINE), reason="No engine is installed"),
    ],
)


@pytest.fixture
def app(tmp_path):
    for name in ("dist/main.js", "dist/node_modules/a/index.js", "config.json", "old.log", ".env", "made"):
        save(tmp_path, f"app/{name}", "first\n")
    save(tmp_path, "beside/secret", "not shown")
    (tmp_path / "app/link").symlink_to("../beside")
    return tmp_path / "app"


def guest_in(app, backend="bwrap", written=()):
    layer = Layer(str(app / "dist"), str(app), "/(code)", frozenset({"/(code)/made"}), frozenset(written))
    guest = Guest(backend, mounts=(str(app),), layer=layer)
    guest(f"os.chdir('{app}')")
    return guest


@pytest.mark.parametrize("backend", ["bwrap", IN_A_CONTAINER])
def test_writes_are_seen_and_undone_and_never_reach_the_host(app, backend):
    before = files_in(app)
    with guest_in(app, backend) as guest:
        assert guest("sorted(os.listdir())") == ["config.json", "dist", "link", "old.log"]
        assert guest("open('link/secret')") == "ENOENT"
        assert guest("os.stat('dist/main.js').st_mtime_ns") == (app / "dist/main.js").stat().st_mtime_ns
        assert guest.sandbox.effects() == Effects()

        guest("""
            os.makedirs('made/__pycache__')
            for name in ('dist/new.json', 'config.json', 'made/__pycache__/a.pyc'):
                open(name, 'w').write('new')
            open('old.log', 'a').write('line')
            os.remove('dist/main.js')
        """)
        assert guest.sandbox.effects().files == {
            "/(code)/dist/new.json": File("file", b"new"),
            "/(code)/config.json": File("file", b"new"),
            "/(code)/made/__pycache__/a.pyc": File("file", b"new"),
            "/(code)/old.log": File("file", b"line"),
            "/(code)/dist/main.js": None,
        }
        assert files_in(app) == before
        guest.sandbox.restore()
        assert guest("sorted(os.listdir('dist'))") == ["main.js", "node_modules"]
        assert guest("open('config.json').read(), os.path.exists('made')") == ["first\n", False]

        guest("open('old.log', 'a').write('started')")
        guest.sandbox.checkpoint()
        guest("open('old.log', 'a').write('called')")
        assert guest.sandbox.effects().files == {"/(code)/old.log": File("file", b"called")}

        assert guest("open('dist/node_modules/a/index.js').read()") == "first\n"
        assert guest("open('dist/node_modules/a/new', 'w')") == "EROFS"
        assert guest("open('../new', 'w')") == "EROFS"
        # A symlink in the place of either would lead the next start's mounts elsewhere.
        assert guest("os.rename('dist', 'moved')") == "EBUSY"
        assert guest("os.rename('dist/node_modules', 'dist/moved')") == "EBUSY"


def test_a_file_that_is_rewritten_emptied_or_replaced_by_a_folder_is_reported(app):
    with guest_in(app) as guest:
        guest("open('dist/main.js', 'w').write('first\\n'), open('old.log', 'w').close()")
        guest("os.remove('config.json'), os.mkdir('config.json'), os.mkdir('logs')")
        assert guest.sandbox.effects().files == {
            "/(code)/dist/main.js": File("file", b"first\n"),
            "/(code)/old.log": None,
            "/(code)/config.json": File("folder"),
        }


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root runs a server as another user")
def test_what_only_root_may_read_stays_closed(app):
    (app / ".env").unlink()
    save(app, "private/notes.txt", "mine")
    (app / "private").chmod(0o700)
    (app / "config.json").chmod(0o600)
    with guest_in(app) as guest:
        assert guest("open('config.json')") == guest("os.listdir('private')") == "EACCES"
        guest("os.chmod('config.json', 0o600), os.chmod('private', 0o700)")
        assert guest("open('config.json').read(), os.listdir('private')") == ["", []]


@pytest.mark.parametrize(("crowded", "written"), [(".cache", ()), ("assets", ("/(code)/data/new",))])
def test_other_files_do_not_use_up_the_room_of_its_data(app, crowded, written):
    for number in range(LAYER_ENTRIES - 20):
        save(app, f"{crowded}/{number}", "")
    for number in range(30):
        save(app, f"data/new/{number}", "")
    with guest_in(app, written=written) as guest:
        assert guest("open('data/new/more', 'w').write('a')") == 1


def test_what_is_too_large_stays_read_only_and_writes_are_capped(app):
    for number in range(LAYER_ENTRIES):
        save(app, f"many/{number}", "")
    os.truncate(app / "config.json", LAYER_BYTES + 1)
    with guest_in(app) as guest:
        assert guest("len(os.listdir('many')), os.path.getsize('config.json')") == [
            LAYER_ENTRIES,
            LAYER_BYTES + 1,
        ]
        assert guest("open('many/new', 'w')") == guest("open('config.json', 'w')") == "EROFS"
        assert guest("open('dist/big', 'wb').write(bytes(17 << 20))") == "ENOSPC"
