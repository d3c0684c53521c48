import pytest
from msgspec.structs import astuple

from probeid.bank.fixture import Member
from probeid.databases.connections import named_databases
from probeid.databases.seeds import seed
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.model.launch import Launch


@pytest.mark.parametrize(
    ("words", "env", "kind", "expected"),
    [
        ("postgresql://a:p%40ss@DB.test/shop", {}, "postgres", ("db.test", 5432, "a", "p@ss", "shop", False)),
        ("--dsn=postgres://db:1", {"PGUSER": "a"}, "postgres", ("db", 1, "a", "", "a", False)),
        ("postgres://db:1/x?user=a@b", {}, "postgres", ("db", 1, "a@b", "", "x", False)),
        ("", {"DSN": "host=db dbname=shop user=a"}, "postgres", ("db", 5432, "a", "", "shop", False)),
        ("", {"URL": "mysql+pymysql://a:p@ss@[::1]:7/x?y=z"}, "mysql", ("::1", 7, "a", "p@ss", "x", False)),
        ("", {"MYSQL_HOST": "db", "MYSQL_PASS": "p"}, "mysql", ("db", 3306, "root", "p", "app", False)),
        ("--host db --port 3306 --user a", {}, "mysql", ("db", 3306, "a", "", "app", False)),
        ("", {"DB_TYPE": "MariaDB", "DB_NAME": "x"}, "mysql", ("localhost", 3306, "root", "", "x", False)),
        ("rediss://:p@cache:99999/2", {}, "redis", ("cache", 6379, "default", "p", "2", True)),
        ("--redis-host cache:7", {}, "redis", ("cache", 7, "default", "", "0", False)),
    ],
)
def test_a_launch_names_its_database(words, env, kind, expected):
    named = named_databases(Launch(command=("server", *words.split()), env=env))
    assert {kind: list(map(astuple, found)) for kind, found in named.items()} == {kind: [expected]}


def test_other_settings_name_none():
    command = ("/opt/server-postgres/redis.js", "--host", "0.0.0.0", "--port", "8080", "--db", "a.sqlite")
    assert named_databases(Launch(command=command, env={"GPG_USER": "a", "URL": "https://redis.test"})) == {}


def test_the_fixture_seeds_a_database_and_exploration_knows_its_tables():
    files = {"a.sql": b"CREATE TABLE public.pets (id int, kind text);", "mysql.sql": b"own", "b/c.sql": b"no"}
    fixture = {path: Member("file", data) for path, data in files.items()}
    assert (seed("postgres", fixture), seed("mysql", fixture)) == (files["a.sql"].decode(), "own")
    assert ServerKnowledge(fixture, Launch(), databases=["postgres"]).facts.tables == {"pets": ["id", "kind"]}
    tables = ServerKnowledge({}, Launch(), databases=["mysql"]).facts.tables
    assert tables["orders"] == ["id", "customer_id", "product_id", "quantity", "note"]
