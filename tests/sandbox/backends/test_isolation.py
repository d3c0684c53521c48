import os
import platform
import socket
import subprocess
from pathlib import Path

import pytest

from probeid_sandbox import open_sandbox
from probeid_sandbox.environment import FILE_TIME_NS
from probeid_sandbox.interface import File, SandboxError
from tests.support.processes import processes_naming
from tests.support.sandboxes import PYTHON, Guest, run, spec_of

pytestmark = pytest.mark.xdist_group("isolation")


@pytest.fixture(scope="module")
def guest():
    with Guest(files={"a.txt": File("file", b"a")}) as guest:
        yield guest


def test_nothing_of_our_environment_is_inherited(monkeypatch):
    monkeypatch.setenv("PLANTED", "ours")
    with Guest(env={"GIVEN": "theirs"}) as guest:
        assert guest("os.environ.get('PLANTED'), os.environ['GIVEN']") == [None, "theirs"]
        assert "PLANTED" not in guest("open('/proc/1/environ').read()")


def test_a_variable_shows_on_no_command_line():
    secret = os.urandom(8).hex()
    with Guest(env={"TOKEN": secret}) as guest:
        assert guest("os.environ['TOKEN']") == secret
        assert not processes_naming(secret)


def test_what_would_differ_between_machines_is_fixed(guest):
    facts = "os.uname().nodename, os.getcwd(), os.getuid(), time.tzname[0], sys.flags.hash_randomization"
    assert guest(facts) == ["sandbox", "/data", 1000, "UTC", 0]
    assert guest("os.stat('a.txt').st_mtime_ns, os.umask(0o022)") == [FILE_TIME_NS, 0o022]
    assert guest("import locale, pwd; locale.getencoding(), pwd.getpwuid(1000).pw_dir") == [
        "UTF-8",
        "/home/user",
    ]


def test_only_the_watched_folders_are_writable(guest):
    mounts = "[line.split()[1] for line in open('/proc/mounts')]"
    writable = guest(f"[path for path in {mounts} if os.path.isdir(path) and os.access(path, os.W_OK)]")
    assert sorted(set(writable) - {"/dev/pts"}) == ["/data", "/dev/shm", "/home/user", "/tmp"]
    assert guest("open('/new', 'w')") == "EROFS"
    assert guest("os.access('/proc/sys/kernel/core_pattern', os.W_OK)") is False


def test_the_hosts_files_and_processes_are_out_of_sight(guest, tmp_path):
    for path in (tmp_path, "/etc/shadow", "/var", "/run", "/sys", "/dev/stage", __file__):
        assert guest(f"os.path.lexists({str(path)!r})") is False
    assert guest("sorted(name for name in os.listdir('/proc') if name.isdigit())") == ["1", "2"]
    assert guest("[fd for fd in range(64) if os.path.exists(f'/proc/self/fd/{fd}')]") == [0, 1, 2]


def test_it_has_no_privilege_and_is_never_the_hosts_root():
    marker = os.urandom(8).hex()
    with Guest(python=(PYTHON, "-S", "-X", marker)) as guest:
        status = guest("open('/proc/self/status').read()")
        owners = {
            Path(f"/proc/{pid}/status").read_text().split("Uid:")[1].split()[0]
            for pid in processes_naming(marker)
        }
    assert "CapEff:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status
    assert owners == {str(os.geteuid() or 65534)}


@pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"), reason="no filter for this processor")
def test_calls_that_reach_past_the_limits_are_refused(guest):
    assert guest("os.memfd_create('uncounted')") == "ENOSYS"
    assert guest("import socket; socket.socket(socket.AF_PACKET, socket.SOCK_RAW)") == "EAFNOSUPPORT"


def test_it_cannot_make_a_user_namespace(guest):
    if b"--disable-userns" not in subprocess.run(["bwrap", "--help"], capture_output=True).stdout:
        pytest.skip("bubblewrap is older than 0.8")
    assert guest("import ctypes; CLONE_NEWUSER = 0x10000000; ctypes.CDLL(None).unshare(CLONE_NEWUSER)") == -1


def test_a_mount_and_a_bind_are_read_only(tmp_path):
    (tmp_path / "note").write_text("shown")
    with Guest(mounts=(str(tmp_path),), binds={"/opt/server": str(tmp_path)}) as guest:
        for folder in (tmp_path, "/opt/server"):
            assert guest(f"open('{folder}/note').read()") == "shown"
            assert guest(f"open('{folder}/note', 'w')") in ("EROFS", "EACCES")
            assert guest(f"open('{folder}/new', 'w')") == "EROFS"


def test_an_alias_shows_the_fixture_in_place_of_the_users_folder(tmp_path):
    (tmp_path / "mine").write_text("private")
    with Guest(files={"sample": File("file", b"s")}, aliases={str(tmp_path): "/data"}) as guest:
        assert guest(f"os.listdir('{tmp_path}')") == ["sample"]
        guest(f"open('{tmp_path}/new', 'w').close()")
        assert list(guest.sandbox.effects().files) == ["/data/new"]
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_an_alias_swapped_for_a_symlink_mounts_nothing_of_the_host(tmp_path):
    (tmp_path / "mine").write_text("private")
    with Guest(files={"sub": File("folder")}, aliases={"/srv/notes": "/data/sub"}) as guest:
        guest(f"os.rmdir('sub'); os.symlink('{tmp_path}', 'sub')")
        guest.restart()
        assert guest("os.listdir('/srv/notes')") == "ENOENT"


def test_a_project_is_shown_without_its_private_files(tmp_path, monkeypatch):
    (tmp_path / "app/.git").mkdir(parents=True)
    (tmp_path / "beside").write_text("")
    for name in ("helper.py", ".env", ".git/config"):
        (tmp_path / "app" / name).write_text("")
    (tmp_path / "app/main.py").write_text(
        "import helper, os; here = os.path.dirname(__file__)\n"
        "print(sorted(os.listdir(here)), os.listdir(here + '/..'))"
    )
    monkeypatch.chdir(tmp_path / "app")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("control")
        assert run(PYTHON, "-S", "main.py")[0] == "['helper.py', 'main.py'] ['app']\n"


@pytest.mark.parametrize("closed", ["app", "app/lib", "app/lib/main.js"])
def test_code_that_only_its_owner_may_read_runs(tmp_path, closed):
    (tmp_path / "app/lib").mkdir(parents=True)
    (tmp_path / "app/package.json").write_text("{}")
    (tmp_path / "app/lib/main.js").write_text("echo ran")
    (tmp_path / closed).chmod(0o700)
    assert run("sh", str(tmp_path / "app/lib/main.js"))[0] == "ran\n"


def test_a_node_script_finds_its_modules(tmp_path):
    (tmp_path / "node_modules/word").mkdir(parents=True)
    (tmp_path / "node_modules/word/index.js").write_text("module.exports = 'found'")
    (tmp_path / "app").mkdir()
    script = tmp_path / "app/main.js"
    script.write_text("#!/usr/bin/env node\nconsole.log(require('word'))")
    script.chmod(0o755)
    assert run(str(script))[0] == "found\n"


@pytest.mark.parametrize("untrusted", [False, True])
def test_a_strangers_arguments_mount_nothing(tmp_path, untrusted):
    (tmp_path / "own.py").write_text("")
    with Guest(
        env={"PYTHONPATH": str(tmp_path)},
        python=(PYTHON, "-S", "-X", f"{tmp_path}/own.py"),
        untrusted=untrusted,
    ) as guest:
        assert guest(f"os.path.exists('{tmp_path}/own.py')") is not untrusted


@pytest.mark.parametrize(
    ("command", "settings", "cause"),
    [
        ((), {}, "command is empty"),
        (("no-such-program",), {}, "Command not found"),
        ((__file__,), {}, "not executable"),
        (("true", "a\0b"), {}, "NUL"),
        (("true",), {"env": {"A=B": "c"}}, "variable"),
        (("true",), {"mounts": ("/no/such/folder",)}, "does not exist"),
        (("true",), {"files": {"../out": File("file")}}, "inside /data"),
        (
            ("true",),
            {"files": {"a": File("link", b"/etc"), "a/b": File("file")}},
            "fixture cannot be written",
        ),
        (
            ("true",),
            {"files": {"a": File("file", b"x" * 99_999)}, "limits": {"disk_bytes": 90_000}},
            "smaller",
        ),
        (("true",), {"aliases": {"/srv": "/etc"}}, "give a path in /data"),
        (("true",), {"image": "some"}, "docker or podman"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(command, settings, cause):
    with pytest.raises(SandboxError, match=cause):
        open_sandbox(spec_of(*command, **settings), "bwrap")


def test_an_overlong_command_is_refused_with_its_cause():
    with pytest.raises(SandboxError, match="too long"):
        run("true", *(letter * 100_000 for letter in "abcd"))
