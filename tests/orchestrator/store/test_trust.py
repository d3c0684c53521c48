"""Every way in which a bank is not trusted, as the command reports it."""

import json
import os
import shlex
import shutil
from datetime import timedelta

import pytest
from msgspec.structs import replace

from probeid.errors import UntrustedBankError
from probeid.model.upstream import Upstream
from probeid_orchestrator.store import Home, Store
from tests.support.banks import FIXTURE, LAUNCH, default_store, files_in, greeting_in, recording, run, save


@pytest.fixture
def store():
    return default_store()


def changed_byte(store):
    path = save(store).path
    path.write_bytes(path.read_bytes()[:-1] + b"\xff")


def emptied(store):
    save(store).path.write_bytes(b"")


def foreign_key(store):
    """The forger's whole home lies in the store, and counts for nothing there."""
    save(Store(store.folder, Home(store.folder / "banks")))


def revoked_key(store):
    store.home.revoke(save(store).key_id)


def another_servers_bank(store):
    shutil.copy(save(store, "other").path, store.path("demo"))


def rolled_back(store):
    old = save(store).path.read_bytes()
    save(store, replace=True).path.write_bytes(old)


def rolled_back_past_a_deletion(store):
    path = save(store).path
    old = path.read_bytes()
    path.unlink()
    save(store).path.write_bytes(old)


def expired(store):
    save(store, lifetime=timedelta(0))


def pipe(store):
    path = save(store).path
    path.unlink()
    os.mkfifo(path)


def damaged_memory(store):
    save(store)
    (store.home.folder / "seen.json").write_text("{")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (changed_byte, "changed or cut short"),
        (emptied, "does not begin as a bank"),
        (foreign_key, "unknown key"),
        (revoked_key, "revoked key"),
        (another_servers_bank, "signed for 'other'"),
        (rolled_back, "rolled back to sequence 1 from 2"),
        (rolled_back_past_a_deletion, "another lineage"),
        (expired, "expired on"),
        (pipe, "Not a regular file"),
        (damaged_memory, "seen.json is damaged"),
    ],
)
def test_an_untrusted_bank_exits_5_and_changes_nothing(store, spoil, cause):
    spoil(store)
    before = files_in(store.folder.parent)
    result = run("verify", "demo")
    assert result.exit_code == 5
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
    scripted = run("verify", "demo", "--json")
    assert scripted.exit_code == 5
    assert json.loads(scripted.stdout)["servers"][0]["cause"] == "bank not trusted"
    assert files_in(store.folder.parent) == before


@pytest.mark.parametrize("spoil", [changed_byte, foreign_key, revoked_key, rolled_back, expired])
def test_replacing_an_untrusted_bank_mends_it(store, spoil):
    spoil(store)
    save(store, greeting="mended", replace=True)
    assert greeting_in(store) == "mended"


def test_two_projects_may_each_have_a_bank_of_one_name(store, tmp_path):
    other = Store(tmp_path, store.home)
    save(other, greeting="theirs")
    save(store)
    save(store, greeting="ours", replace=True)
    assert (greeting_in(other), greeting_in(store)) == ("theirs", "ours")


def test_a_rollback_is_caught_in_a_copy_of_the_store(store, tmp_path):
    save(store)
    copy = shutil.copytree(store.folder, tmp_path / "copy")
    save(store, replace=True)
    with pytest.raises(UntrustedBankError, match="rolled back"):
        Store(copy, store.home).load("demo")


def test_a_teammate_trusts_an_exported_key_until_revoking_it(store, tmp_path):
    key_id = save(store).key_id
    exported = run("keys", "export").stdout
    teammate = {"PROBEID_HOME": str(tmp_path / "teammate")}
    assert run("show", "demo", env=teammate).exit_code == 5
    assert run("keys", "trust", "-", "--label", "release", input=exported, env=teammate).exit_code == 0
    assert run("show", "demo", env=teammate).exit_code == 0
    assert run("keys", env=teammate).stdout.split() == [key_id, "trusted", "release"]
    listed = json.loads(run("keys", "--json", env=teammate).stdout)
    assert (listed["schema"], listed["keys"][0]["id"]) == ("probeid.keys/1", key_id)
    assert run("keys", "revoke", key_id, env=teammate).exit_code == 0
    assert run("show", "demo", env=teammate).exit_code == 5
    assert run("keys", "trust", exported, env=teammate).exit_code == 2
    assert run("show", "demo", env=teammate | {"PROBEID_TRUST_KEY": exported}).exit_code == 5


def test_a_key_file_is_read_as_powershell_writes_it(tmp_path):
    (tmp_path / "key").write_text(run("keys", "export").stdout + "\r\n", encoding="utf-16")
    assert run("keys", "trust", tmp_path / "key").exit_code == 0


def test_a_private_key_given_by_mistake_is_not_echoed(store):
    store.home.signing_key()
    pem = store.home.folder / "signing-key.pem"
    result = run("keys", "trust", pem)
    assert result.exit_code == 2
    assert pem.read_text().splitlines()[1] not in result.output


def test_the_signing_key_is_private_and_must_stay_so(store):
    save(store)
    pem = store.home.folder / "signing-key.pem"
    assert (pem.stat().st_mode & 0o777, store.home.folder.stat().st_mode & 0o777) == (0o600, 0o700)
    pem.chmod(0o644)
    assert "chmod 600" in run("keys", "export").stderr


def test_rotation_keeps_old_banks_until_the_old_key_is_revoked(store):
    old = save(store).key_id
    save(store, "left")
    assert run("keys", "rotate").exit_code == 0
    assert store.load("demo").key_id == old
    assert run("keys", "resign", "demo").exit_code == 0
    run("keys", "revoke", old)
    assert store.load("demo").key_id != old
    assert run("show", "left").exit_code == 5


def test_rotation_keeps_a_banks_format(store):
    save(store)
    store.save("later", LAUNCH, replace(recording(), upstream=Upstream(databases=("redis",))), FIXTURE)
    assert run("keys", "rotate").exit_code == run("keys", "resign", "demo", "later").exit_code == 0
    assert [store.load(name).path.read_bytes()[:14] for name in ("demo", "later")] == [
        b"probeid-bank/1",
        b"probeid-bank/2",
    ]


def test_resigning_does_not_launder_a_bank(store):
    foreign_key(store)
    save(store, "sound")
    forged = store.path("demo").read_bytes()
    assert run("keys", "rotate", "--resign").exit_code == 5
    assert store.path("demo").read_bytes() == forged
    assert store.load("sound").key_id == run("keys").stdout.split()[0]


def test_pins_give_a_job_with_no_state_exactly_these_banks(store, tmp_path):
    old = save(store, "my server").path.read_bytes()
    current = save(store, "my server", replace=True)
    pinned = run("keys", "pin")
    assert "gives its probes away" in pinned.stderr
    pins = dict(word.split("=", 1) for word in shlex.split(pinned.stdout))
    homes = (str(tmp_path / str(number)) for number in range(9))

    def job(name, **variables):
        return run("show", name, env={"PROBEID_HOME": next(homes), **variables}).exit_code

    assert job("my server") == 5
    assert job("my server", **pins) == 0
    save(store, "unpinned")
    assert job("unpinned", **pins) == 5
    current.path.write_bytes(old)
    assert job("my server", PROBEID_TRUST_KEY=pins["PROBEID_TRUST_KEY"]) == 0  # Why the digest is needed.
    assert job("my server", **pins) == 5


def test_a_pinned_job_needs_no_home_that_it_can_write(store, tmp_path):
    save(store)
    pins = json.loads(run("keys", "pin", "--json").stdout)
    (tmp_path / "file").touch()
    result = run("show", "demo", env=pins | {"PROBEID_HOME": str(tmp_path / "file" / "home")})
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "variables",
    [
        {"PROBEID_TRUST_KEY": "ed25519:12"},
        {"PROBEID_BANK_DIGEST": "sha256:" + "0" * 64},
        {"PROBEID_BANK_DIGEST": f"demo=sha256:{'0' * 64},demo=sha256:{'1' * 64}"},
    ],
)
def test_a_malformed_pin_is_never_ignored(store, variables):
    save(store)
    result = run("show", "demo", env=variables)
    assert result.exit_code == 2
    assert next(iter(variables)) in result.stderr
