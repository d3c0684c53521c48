import os
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probeid import limits
from probeid.bank.fixture import Member, pack, unpack
from probeid.errors import UsageError
from probeid_orchestrator.store.fixtures import read_fixture
from probeid_sandbox.interface import File
from tests.support.sandboxes import Guest

FILE = Member("file", b"text")


def link(target):
    return Member("link", target.encode())


def unchecked(members):
    return b"probeid-fixture/1\n" + msgspec.msgpack.encode(members)


def test_the_same_files_give_the_same_bytes():
    files = {"b": FILE, "a/x": Member("file", b"\0", executable=True), "c": link("a/../b")}
    assert pack(files) == pack(dict(reversed(files.items())))
    assert unpack(pack(files)) == files


@pytest.mark.parametrize(
    "files",
    [
        *({path: FILE} for path in ("../x", "/etc/x", "a/../../x", "a//b", "./a", "", "a\0", "x" * 256)),
        {"a": link("/etc")},
        {"a": link("..")},
        {"a": link("")},
        {"a": link("b"), "b": link("a")},
        {"a": link("."), "b": link("a/..")},
        {"a": link("."), "a/b": FILE},
        {"a": FILE, "a/b": FILE},
    ],
    ids=lambda files: repr(list(files))[:30],
)
def test_nothing_that_leaves_the_fixture_is_packed_or_unpacked(files):
    with pytest.raises(UsageError):
        pack(files)
    with pytest.raises(UsageError):
        unpack(unchecked(sorted(files.items())))


def test_a_path_cannot_be_listed_twice():
    with pytest.raises(UsageError, match="repeated"):
        unpack(unchecked([("a", link("/etc")), ("a", FILE)]))


def test_every_truncation_and_a_false_length_are_caught():
    archive = pack({"a": FILE, "b": link("a")})
    for damaged in (
        *(archive[:n] for n in range(1, len(archive))),
        b"probeid-fixture/1\n\xdd\xff\xff\xff\xff",
    ):
        with pytest.raises(UsageError):
            unpack(damaged)


def test_folders_that_paths_only_imply_count_as_members():
    deep = {f"{n:03}/{'a/' * 50}x": FILE for n in range(limits.FIXTURE_MEMBERS // 50)}
    with pytest.raises(UsageError, match="over 20,000 files"):
        unpack(unchecked(sorted(deep.items())))


def test_a_link_is_followed_only_so_far():
    assert pack({"a": link("b/../" * 20)})
    with pytest.raises(UsageError, match="too far"):
        pack({"a": link("b/../" * 200)})


def test_countless_tiny_members_are_refused_before_they_are_decoded():
    archive = unchecked([("", Member("file"))] * 200_000)
    tracemalloc.start()
    try:
        with pytest.raises(UsageError, match="length <= 20000"):
            unpack(archive)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * len(archive)


def test_an_oversized_archive_is_refused(monkeypatch):
    archive = pack({"a": FILE})
    monkeypatch.setattr(limits, "FIXTURE_BYTES", len(archive) - 1)
    with pytest.raises(UsageError, match="smaller sample"):
        unpack(archive)


paths = st.lists(st.sampled_from("ab"), min_size=1, max_size=2).map("/".join)
targets = st.lists(st.sampled_from(["a", "b", ".", ".."]), min_size=1, max_size=4).map("/".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.dictionaries(paths, targets, max_size=3))
def test_links_that_pass_stay_inside_on_a_real_disk(tmp_path_factory, links):
    try:
        pack({path: link(target) for path, target in links.items()})
    except UsageError:
        return
    root = tmp_path_factory.mktemp("links").resolve()
    for path, target in links.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).symlink_to(target)
    assert all((root / path).resolve().is_relative_to(root) for path in links)


def test_a_folder_is_read_without_its_store_and_without_following_links(tmp_path):
    (tmp_path / ".probeid").mkdir()
    (tmp_path / ".probeid" / "x.bank").write_text("probes")
    (tmp_path / "empty").mkdir()
    (tmp_path / "a").write_text("text")
    (tmp_path / "b").symlink_to(tmp_path / "a")
    assert unpack(read_fixture(tmp_path)) == {"a": FILE, "b": link("a"), "empty": Member("folder")}


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (os.mkfifo, "pipe"),
        (lambda path: path.symlink_to(path.parent.parent), "outside"),
        (lambda path: (path.touch(), os.truncate(path, limits.FIXTURE_BYTES + 1)), "over 64 MiB"),
        (lambda path: path.with_name("\udcff").touch(), "not UTF-8"),
        (lambda path: (path / ("a/" * limits.FIXTURE_LEVELS)).mkdir(parents=True), "folders deep"),
    ],
)
def test_an_unusable_folder_is_named(tmp_path, make, complaint):
    make(tmp_path / "odd")
    with pytest.raises(UsageError, match=complaint):
        read_fixture(tmp_path)


def test_a_sandbox_watches_the_deepest_file_of_a_fixture():
    path = "a/" * (limits.FIXTURE_LEVELS - 1) + "file"
    with Guest(files={path: File("file")}) as guest:
        guest(f"os.remove({path!r})")
        assert guest.sandbox.effects().files == {f"/data/{path}": None}


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FIXTURE_MEMBERS", 2)
    for name in "abc":
        (tmp_path / name).touch()
    with pytest.raises(UsageError, match="over 2 files"):
        read_fixture(tmp_path)
