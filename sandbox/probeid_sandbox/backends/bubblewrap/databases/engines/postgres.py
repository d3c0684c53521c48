"""PostgreSQL."""

from collections.abc import Callable

from probeid_sandbox.backends.bubblewrap.databases.engines.base import PEM, PORT, SEED, Ask, Engine

_SETTINGS = (
    f"port={PORT} listen_addresses=127.0.0.1 unix_socket_directories=/tmp "
    "ssl=on ssl_cert_file=/tmp/tls.pem ssl_key_file=/tmp/tls.pem "
    "fsync=off full_page_writes=off wal_level=minimal max_wal_senders=0 max_wal_size=32MB "
    "shared_buffers=16MB "
    # Each of these would make an answer depend on when it was asked for.
    "autovacuum=off max_parallel_workers=0 synchronize_seqscans=off jit=off"
)
_OWN = "nspname !~ '^pg_' AND nspname <> 'information_schema'"
_CLEAR = f"""
SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace WHERE {_OWN} \\gexec
CREATE SCHEMA public;
"""
_VERSION = "SELECT txid_current_snapshot(), array(SELECT last_value FROM pg_sequences);"
# The command could define functions that stand in for these, and so hide what it wrote.
_CONTENT = f"""
SET search_path = pg_catalog;
WITH relations AS (
  SELECT c.oid, relkind, relispopulated, :'prefix' || nspname || '.' || relname AS name
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE {_OWN} AND relkind IN ('r', 'p', 'v', 'm')
) SELECT format('SELECT jsonb_build_array(%L, to_jsonb(t.*)) FROM ONLY %s t', name, oid::regclass)
FROM relations WHERE relkind IN ('r', 'm') AND relispopulated ORDER BY name \\gexec
SELECT jsonb_build_array(:'prefix' || nspname || coalesce('.' || name, ''), item) FROM (
  SELECT relnamespace, relname::text, concat_ws(' ', 'column', attname, format_type(atttypid, atttypmod),
    CASE WHEN attnotnull THEN 'NOT NULL' END, 'DEFAULT ' || pg_get_expr(adbin, adrelid))
  FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
  LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'c')
  UNION ALL SELECT relnamespace, relname, definition FROM pg_class c JOIN (
    SELECT conrelid, pg_get_constraintdef(oid) FROM pg_constraint WHERE oid >= 16384
    UNION ALL SELECT indrelid, pg_get_indexdef(indexrelid) FROM pg_index WHERE indexrelid >= 16384
    UNION ALL SELECT tgrelid, pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT ev_class, pg_get_ruledef(oid) FROM pg_rewrite WHERE oid >= 16384
    UNION ALL SELECT polrelid, concat_ws(' ', 'policy', polname, pg_get_expr(polqual, polrelid))
      FROM pg_policy
    UNION ALL SELECT objoid, 'comment ' || description FROM pg_description WHERE objoid >= 16384
    UNION ALL SELECT seqrelid, concat('at ', pg_sequence_last_value(seqrelid)) FROM pg_sequence
  ) AS parts (owner, definition) ON owner = c.oid
  UNION ALL SELECT pronamespace, proname, prosrc FROM pg_proc WHERE oid >= 16384
  UNION ALL SELECT typnamespace, typname, enumlabel FROM pg_enum JOIN pg_type t ON t.oid = enumtypid
  UNION ALL SELECT oid, NULL, 'schema' FROM pg_namespace
) AS items (schema, name, item) JOIN pg_namespace n ON n.oid = schema WHERE {_OWN}
ORDER BY nspname, name, item;
RESET search_path;
"""


class Postgres(Engine):
    """After `accounts` nobody can log in as a superuser, and the client acts as the launch's first user."""

    ready = b"ready to accept connections"
    error = r"(psql:\S* )?(ERROR|FATAL|error|pg_dump: error):"
    echo = "\\echo {}"
    end_session = "SELECT pg_terminate_backend({});"
    system_calls = ("shmget",)

    def initialise(self) -> str:
        return "initdb -D db -U probeid -A trust -E UTF8 --locale=C --wal-segsize=1 --no-sync"

    def server(self) -> str:
        options = " ".join(f"-c {setting}" for setting in _SETTINGS.split())
        return f"install -m 600 {PEM} /tmp/tls.pem && exec postgres -D db {options}"

    def client(self) -> str:
        options = "-c lock_timeout=2s -c client_min_messages=error"
        return f"PGOPTIONS='{options}' PGHOST=/tmp PGPORT={PORT} exec psql -XqAt -U probeid template1"

    def accounts(self) -> str:
        owner, *others = map(_name, dict.fromkeys(login.user for login in self._spec.logins))
        lines = [f"CREATE ROLE {owner} LOGIN IN ROLE pg_signal_backend, pg_read_all_stats;"]
        lines += [f"CREATE ROLE {user} LOGIN IN ROLE {owner};" for user in others]
        lines += [f"ALTER ROLE {user} SET role = {owner};" for user in others]
        for database in self._databases:
            lines += [
                f"DROP DATABASE IF EXISTS {_name(database)};",
                f"CREATE DATABASE {_name(database)} OWNER {owner} TEMPLATE template0;",
                f"\\connect {_name(database)}",
                f"ALTER SCHEMA public OWNER TO {owner};",
                "\\connect template1",
            ]
        lines += ["ALTER ROLE probeid NOLOGIN;", f"\\connect {_name(self._databases[0])} {owner}"]
        return "\n".join(lines)

    def seed(self) -> str:
        return self._in_each(lambda _: f"{_CLEAR}\\include {SEED}\nDISCARD ALL;")

    def save(self, ask: Ask) -> str:
        variables = "\\setenv PGUSER :USER\n\\setenv PGDATABASE :DBNAME"
        ask(self._in_each(lambda place: f"{variables}\n\\! pg_dump --no-owner -f /tmp/saved{place}"))
        return self._in_each(lambda place: f"{_CLEAR}\\include /tmp/saved{place}\nDISCARD ALL;")

    def busy_sessions(self, ask: Ask) -> list[str]:
        return ask("SELECT pid FROM pg_stat_activity WHERE client_addr IS NOT NULL AND state <> 'idle';")

    def version(self, ask: Ask) -> list[str]:
        return ask(self._in_each(lambda _: _VERSION))

    def content(self, ask: Ask) -> list[str]:
        prefixes = [self._prefix(database) for database in self._databases]
        return ask(self._in_each(lambda place: f"\\set prefix '{prefixes[place]}'{_CONTENT}"))

    def _in_each(self, script: Callable[[int], str]) -> str:
        if len(self._databases) == 1:
            return script(0)
        return "\n".join(
            f"\\connect {_name(one)}\n{script(place)}" for place, one in enumerate(self._databases)
        )


def _name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
