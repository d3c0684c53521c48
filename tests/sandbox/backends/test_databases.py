"""Each real database, reached through its own command-line client."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from probeid.databases.seeds import seed
from probeid_sandbox.backends.bubblewrap.databases.programs import KINDS, find_program
from probeid_sandbox.interface import DatabaseError, DatabaseSpec, Login
from tests.support.sandboxes import Guest

HOST, PORT, PASSWORD = "db.example.invalid", 6543, "made 'up"
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
YEAR = timedelta(days=366)
SQL = {
    "read": "SELECT name FROM customers WHERE id = 1",
    "write": "UPDATE customers SET name = 'Eve' WHERE id = 1",
    "migrate": "CREATE TABLE visits (id INTEGER); INSERT INTO visits VALUES (77)",
    "migrated": "SELECT id FROM visits",
}
REDIS = {
    "read": "HGET customer:1 name",
    "write": "HSET customer:1 name Eve",
    "migrate": "SET migrated 77",
    "migrated": "GET migrated",
}


def open_guest(kind, script=None, others=()):
    try:
        program = find_program(kind)
    except DatabaseError as error:
        pytest.skip(str(error))
    login = Login(HOST, PORT, "shop", PASSWORD, "3" if kind == "redis" else "shop-db", tls=True)
    return Guest(
        databases=(DatabaseSpec(kind, (login, *others), script or seed(kind, {})),),
        movable_clock=True,
        mounts=tuple(program.folders),
        env={"PATH": program.search_path, "PGSSLMODE": "verify-full", "PGSSLROOTCERT": BUNDLE},
    )


class Client:
    """Runs statements from inside a sandbox, over TLS that checks the host's name."""

    def __init__(self, kind, guest):
        self.kind, self.guest, self.sandbox = kind, guest, guest.sandbox
        self.says = REDIS if kind == "redis" else SQL
        program = find_program(kind).client
        verify = "--ssl-verify-server-cert" if program == "mariadb" else "--ssl-mode=VERIFY_IDENTITY"
        options = {
            "postgres": f"-At -h {HOST} -p {PORT} -U shop shop-db",
            "mysql": f"-N -h {HOST} -P {PORT} -u shop --ssl-ca={BUNDLE} {verify} shop-db",
            "redis": f"-h {HOST} -p {PORT} --user shop -n 3 --tls --cacert {BUNDLE}",
        }
        password = {"postgres": [], "mysql": [f"-p{PASSWORD}"], "redis": ["-a", PASSWORD]}
        self.command = [program, *password[kind], *options[kind].split()]

    def __call__(self, statement):
        text = self.says.get(statement, statement)
        run = f"subprocess.run({self.command}, input={text!r}, text=True, stdout=-1, stderr=-2)"
        return self.guest(f"import subprocess; {run}.stdout")


@pytest.fixture(scope="module", params=[pytest.param(k, marks=pytest.mark.xdist_group(k)) for k in KINDS])
def running(request):
    with open_guest(request.param) as guest:
        yield Client(request.param, guest)


@pytest.fixture
def client(running):
    running.sandbox.wipe()
    running.guest.restart()
    return running


def test_a_read_has_no_effects_and_a_write_is_reported_and_undone(client):
    assert "Mara Lind" in client("read")
    effects = client.sandbox.effects()
    assert (effects.files, effects.network) == ({}, ())

    client("write")
    ((path, file),) = client.sandbox.effects().files.items()
    change = json.loads(file.data)
    assert path.startswith(f"/({client.kind})/")
    assert ["Eve" in str(row) for row in change["added"]] == [True]
    assert ["Mara Lind" in str(row) for row in change["removed"]] == [True]
    assert client.sandbox.effects().files == {}

    client.sandbox.restore()
    assert "Mara Lind" in client("read")
    assert client.sandbox.effects().files == {}


def test_what_a_start_wrote_outlasts_a_restore_but_not_a_wipe(client):
    client("migrate")
    client.sandbox.checkpoint()
    client("write")
    client.sandbox.restore()
    assert "77" in client("migrated")
    assert "Mara Lind" in client("read")
    client.sandbox.wipe()
    client.guest.restart()
    assert "77" not in client("migrated")


def test_its_clock_moves_with_the_commands(client):
    assert client.sandbox.move_clock(YEAR.total_seconds())
    ask = {"postgres": "SELECT extract(epoch FROM now())::bigint", "mysql": "SELECT UNIX_TIMESTAMP()"}
    seconds = next(word for word in client(ask.get(client.kind, "TIME")).split() if word.isdigit())
    client.sandbox.move_clock(0)
    assert abs(datetime.fromtimestamp(int(seconds), UTC) - datetime.now(UTC) - YEAR) < timedelta(hours=1)


def test_its_files_and_settings_are_out_of_reach(client):
    statement, refusal = {
        "postgres": ("SELECT pg_read_file('PG_VERSION')", "permission denied"),
        "mysql": ("SELECT 1 INTO OUTFILE '/tmp/out'", "denied"),
        "redis": ("CONFIG GET dir", "NOPERM"),
    }[client.kind]
    assert refusal in client(statement)
    assert client.guest("os.listdir('/data')") == []


def test_connecting_under_another_name_is_recorded(client):
    client.guest(f"import socket; socket.create_connection(('other.example.invalid', {PORT})).close()")
    assert {"kind": "tcp", "host": "other.example.invalid", "port": PORT} in client.sandbox.effects().network


def test_a_reset_ends_a_transaction_that_holds_locks(client):
    if client.kind == "redis":
        pytest.skip("Redis has no locks")
    client("write")
    unbuffered = ["--unbuffered"] if client.kind == "mysql" else ["-q"]
    client.guest(f"""
        held = subprocess.Popen({client.command + unbuffered}, stdin=-1, stdout=-1, stderr=-3, bufsize=0)
        held.stdin.write(b"BEGIN; DELETE FROM orders; SELECT 1;\\n")
        held.stdout.readline()
    """)
    client.sandbox.restore()
    assert "Mara Lind" in client("read")
    assert client("SELECT COUNT(*) FROM orders").split()[-1] == "6"


def test_a_database_that_the_command_cut_off_is_reported_and_started_anew():
    with open_guest("postgres") as guest:
        client = Client("postgres", guest)
        client(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = user AND client_port < 0"
        )
        assert list(guest.sandbox.effects().files) == ["/(postgres)/(unreadable)"]
        guest.sandbox.restore()
        assert "Mara Lind" in client("read")


def test_a_bad_seed_is_named():
    with pytest.raises(
        DatabaseError, match="redis did not take the fixture's seed: ERR unknown command 'SETT'"
    ):
        open_guest("redis", "SETT a 1")


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_each_of_several_databases_is_seeded_and_reset(kind):
    first = "CREATE TABLE pets (name TEXT); INSERT INTO pets VALUES ('Rex')"
    with open_guest(kind, first, [Login(HOST, PORT, "other", PASSWORD, "second")]) as guest:
        client = Client(kind, guest)
        client.command = [{"shop": "other", "shop-db": "second"}.get(word, word) for word in client.command]
        client("DELETE FROM pets")
        (path,) = guest.sandbox.effects().files
        assert path.startswith(f"/({kind})/2/")
        guest.sandbox.restore()
        assert "Rex" in client("SELECT name FROM pets")


def test_a_function_of_the_command_cannot_hide_a_write_to_postgres():
    with open_guest("postgres") as guest:
        client = Client("postgres", guest)
        client("CREATE FUNCTION to_jsonb(customers) RETURNS jsonb AS 'SELECT to_jsonb(1)' LANGUAGE sql")
        guest.sandbox.effects()
        client("write")
        assert b"Eve" in guest.sandbox.effects().files["/(postgres)/public.customers"].data
