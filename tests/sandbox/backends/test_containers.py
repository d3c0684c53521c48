"""Podman runs for real. Docker's own client is run against a Podman service that the test starts."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from probeid_sandbox import obstacle_to, open_sandbox
from probeid_sandbox.backends.containers.engine import engine_named
from probeid_sandbox.backends.containers.images import IMAGE_VARIABLE
from probeid_sandbox.backends.oneshot import TIMED_OUT, run_isolated
from probeid_sandbox.interface import Effects, File, HttpReply, SandboxError
from tests.support.images import ENGINE, local_image
from tests.support.processes import PATIENCE_SECONDS, eventually, processes_naming
from tests.support.sandboxes import LIMITS, PYTHON, Guest, read, run, spec_of

pytestmark = [
    pytest.mark.xdist_group("containers"),
    pytest.mark.skipif(not shutil.which(ENGINE), reason="Podman is not installed"),
]

FIXTURE = {"notes/a.txt": File("file", b"first\n")}


@pytest.fixture(scope="module")
def image():
    files = {"/app/main": '#!/bin/sh\necho "$PWD $OWN $*"\n', "/store/kept": "kept"}
    changes = ('ENTRYPOINT ["./main"]', 'CMD ["default"]', "WORKDIR /app", "ENV OWN=image", "VOLUME /store")
    with local_image(["sh", "cat", "sleep"], files, changes) as name:
        yield name


def containers_of(image):
    listing = [ENGINE, "ps", "--all", "--quiet", f"--filter=ancestor={image}"]
    return subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()


def test_the_hosts_programs_run_confined_and_watched(monkeypatch, tmp_path):
    monkeypatch.setenv("https_proxy", "http://proxy.example.invalid")
    marker, secret = os.urandom(8).hex(), os.urandom(8).hex()
    (tmp_path / "code").write_text("shown")
    settings = {"files": FIXTURE, "env": {"TOKEN": secret}, "mounts": (str(tmp_path),), "movable_clock": True}
    with Guest(ENGINE, (PYTHON, "-S", "-X", marker), **settings) as guest:
        assert guest("os.environ.get('https_proxy', ''), os.environ['TOKEN']") == ["", secret]
        assert not processes_naming(secret)
        assert guest(f"open('{tmp_path}/code').read(), os.getcwd()") == ["shown", "/data"]
        for path in ("/new", "/usr/new", f"{tmp_path}/new", f"{tmp_path.parent}/new"):
            assert guest(f"open('{path}', 'w')") == "EROFS"
        assert guest("os.getuid()") != 0
        assert guest("'CapEff:\\t0000000000000000' in open('/proc/self/status').read()")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            assert (
                guest(f"import socket; socket.create_connection({listener.getsockname()})") == "ECONNREFUSED"
            )
        assert guest.sandbox.unwatched == ("network",)
        assert guest.sandbox.effects() == Effects()

        guest("os.remove('notes/a.txt'); os.mkfifo('/tmp/pipe'); open('/home/user/.netrc').read()")
        changed = {"/data/notes/a.txt": None, "/tmp/pipe": File("other")}
        assert guest.sandbox.effects() == Effects(changed, decoys=("/home/user/.netrc",))
        guest.sandbox.restore()
        assert guest("open('notes/a.txt').read()") == "first\n"

        before = guest("time.time()")
        assert guest.sandbox.move_clock(1e6)
        assert guest("time.time()") > before + 1e6
        assert guest(f"len(bytearray({LIMITS.memory_bytes + 1}))") == "MemoryError"
        assert guest("for _ in range(100):\n if not os.fork(): time.sleep(100); os._exit(0)") == "EAGAIN"
    assert not processes_naming(marker)


def test_a_command_that_passes_its_disk_limit_is_ended():
    with Guest(ENGINE) as guest:
        assert (
            guest("os.write(os.open('a', os.O_CREAT | os.O_WRONLY), b'x'); os.truncate('a', 1 << 40)")
            == "EFBIG"
        )
        guest.send("for name in 'abc': open(name, 'wb').write(b'x' * (6 << 20))")
        assert guest.process.exit_code(PATIENCE_SECONDS) is not None
        guest.sandbox.wipe()
        guest.restart()
        assert guest("os.listdir()") == []


def test_an_image_keeps_its_own_entry_point_folder_and_variables(image):
    assert run(backend=ENGINE, image=image)[0] == "/app image default\n"
    assert not containers_of(image)


def check_volumes_and_overrides(backend, image):
    script = (
        "pwd; echo $GIVEN; cat /etc/app.txt /store/kept; echo new > /projects/b; echo > /store/x || echo; :"
    )
    output, effects = run(
        *("-c", script),
        backend=backend,
        image=image,
        entrypoint="sh",
        workdir="/projects",
        env={"GIVEN": "a=b c"},
        files=FIXTURE,
        aliases={"/projects": "/data/notes", "/etc/app.txt": "/data/notes/a.txt"},
    )
    assert output == "/projects\na=b c\nfirst\nkept\n"
    assert effects.files == {"/data/notes/b": File("file", b"new\n")}


def test_the_fixture_stands_in_for_an_images_volumes(image):
    check_volumes_and_overrides(ENGINE, image)


@pytest.mark.skipif(not shutil.which("docker"), reason="Docker's client is not installed")
def test_dockers_client_takes_the_same_options(image, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        runtime = ["--runtime=runc"] * bool(shutil.which("runc"))
        command = ["podman", *runtime, "system", "service", "--time=120", f"unix://{folder}/engine"]
        with subprocess.Popen(command) as service:
            try:
                eventually(Path(folder, "engine").exists)
                monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/engine")
                check_volumes_and_overrides("docker", image)
                with Guest("docker", respond=lambda _: HttpReply(b"stored")) as guest:
                    guest("from urllib.request import urlopen")
                    assert guest("urlopen('https://api.example.invalid/').read().decode()") == "stored"
            finally:
                service.terminate()
                obstacle_to.cache_clear()
                engine_named.cache_clear()
    assert not containers_of(image)


def test_an_alias_swapped_for_a_symlink_mounts_nothing_of_the_host(tmp_path):
    (tmp_path / "mine").write_text("private")
    with Guest(ENGINE, files={"sub": File("folder")}, aliases={"/srv/notes": "/data/sub"}) as guest:
        assert guest(f"os.rmdir('sub'); os.symlink('{tmp_path}', 'sub')") is None
        guest.restart()
        assert guest("os.listdir('/srv/notes')") == "ENOENT"


def test_a_chosen_image_runs_the_hosts_script(image, tmp_path, monkeypatch):
    monkeypatch.setenv(IMAGE_VARIABLE, image)
    (tmp_path / "main.sh").write_text("cat /store/kept; pwd; test ! -e /usr/bin")
    assert run("sh", str(tmp_path / "main.sh"), backend=ENGINE)[0] == "kept/data\n"


def test_no_container_outlives_an_ending_that_comes_at_once(image):
    sandbox = open_sandbox(spec_of(image=image, entrypoint="cat"), ENGINE)
    sandbox.start()
    sandbox.close()
    assert not containers_of(image)


def test_no_container_or_folder_outlives_a_killed_owner(image, tmp_path):
    script = f"""if True:
        from tests.support.sandboxes import *
        spec = spec_of("-c", "echo; cat; sleep 100", image={image!r}, entrypoint="sh")
        sandbox = open_sandbox(spec, {ENGINE!r})
        print(read(sandbox.start().stdout, until=b"\\n"), flush=True)
        input()
    """
    settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[3]}
    with subprocess.Popen(
        [sys.executable, "-c", script], env={**os.environ, "TMPDIR": str(tmp_path)}, **settings
    ) as owner:
        read(owner.stdout.fileno(), until=b"\n")
        assert containers_of(image)
        owner.kill()
    eventually(lambda: not list(tmp_path.glob("probeid-*")))
    assert not containers_of(image)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"env": {"KEY": "a\nPATH=b"}}, "line break in KEY"), ({"aliases": {"/a,src=/": "/data"}}, "commas")],
)
def test_text_that_an_engine_would_misread_is_refused(image, settings, cause):
    with pytest.raises(SandboxError, match=cause):
        run(backend=ENGINE, image=image, **settings)


@pytest.mark.parametrize("backend", ["bwrap", ENGINE])
def test_an_install_writes_only_its_own_folder_and_has_a_deadline(backend, tmp_path):
    def install(script, seconds):
        command = ["sh", "-c", script]
        return run_isolated(
            command, env={}, writable=tmp_path, seconds=seconds, limits=LIMITS, backend=backend
        )

    code, output = install("echo made > file; echo > ../beside || exit 3", PATIENCE_SECONDS)
    assert (code, "Read-only" in output) == (3, True)
    assert ((tmp_path / "file").read_text(), (tmp_path / "file").stat().st_uid) == ("made\n", os.geteuid())
    assert install("sleep 100", 0.2)[0] == TIMED_OUT
