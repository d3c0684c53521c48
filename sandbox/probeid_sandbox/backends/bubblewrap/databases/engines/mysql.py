"""MariaDB and MySQL."""

import json
from collections import defaultdict
from typing import ClassVar

from probeid_sandbox.backends.bubblewrap.databases.engines.base import PEM, PORT, SEED, Ask, Engine

_NO_FILES = "/opt/database/empty"  # The only folder that statements may name. It is read-only.
_FILTER = "/opt/database/filter.awk"  # Takes the system's databases out of a dump.
_WITHOUT_SYSTEM = b"""
/^-- Current Database: / { skip = /`(mysql|sys)`$/ }
/^...40103 SET TIME_ZONE=@OLD/ { skip = 0 }
!skip
"""
_STORAGE = (
    "--no-defaults --datadir=/data/db --innodb-buffer-pool-size=16M --loose-innodb-log-file-size=4M "
    "--loose-innodb-redo-log-capacity=8M "
    "--innodb-use-native-aio=0 --innodb-doublewrite=0 --innodb-flush-log-at-trx-commit=0"
)
_SETTINGS = (
    f"--port={PORT} --bind-address=127.0.0.1 --socket=/tmp/socket --pid-file=/tmp/pid --skip-name-resolve "
    f"--ssl-cert={PEM} --ssl-key={PEM} --secure-file-priv={_NO_FILES} --character-set-server=utf8mb4 "
    "--skip-log-bin --performance-schema=0 --loose-mysqlx=0 --innodb-stats-persistent=0 --key-buffer-size=1M "
    "--loose-aria-pagecache-buffer-size=4M --max-connect-errors=1000000 "
    "--loose-information-schema-stats-expiry=0"
)
_CONNECT = "--no-defaults --socket=/tmp/socket --default-character-set=utf8mb4"
_VERSION = (
    "SHOW GLOBAL STATUS WHERE Variable_name RLIKE "
    "'^Com_(insert|update|delete|replace|load|truncate|create|alter|drop|rename)';"
)
# A table of information_schema, its columns for the database and the name, and a description.
_DEFINITIONS = (
    (
        "statistics",
        "table_schema",
        "table_name",
        "'index', index_name, seq_in_index, column_name, non_unique",
    ),
    ("table_constraints", "table_schema", "table_name", "constraint_type, constraint_name"),
    (
        "tables",
        "table_schema",
        "table_name",
        "table_type, NULLIF(table_comment, ''), CONCAT('next id ', auto_increment)",
    ),
    ("views", "table_schema", "table_name", "REPLACE(view_definition, CONCAT('`', table_schema, '`.'), '')"),
    (
        "triggers",
        "trigger_schema",
        "event_object_table",
        "action_timing, event_manipulation, action_statement",
    ),
    ("routines", "routine_schema", "routine_name", "routine_type, routine_definition"),
    (
        "columns",
        "table_schema",
        "table_name",
        "'column', column_name, column_type, is_nullable, column_default",
    ),
)


class MySql(Engine):
    """The launch's users have rights to its databases alone. `root` on the socket, our client, has all."""

    ready = b"ready for connections"
    error = r"ERROR\b|\S*dump: "
    echo = "SELECT '{}';"
    end_session = "KILL {};"
    files: ClassVar = {f"{_NO_FILES}/empty": b"", _FILTER: _WITHOUT_SYSTEM}

    @property
    def _is_mariadb(self) -> bool:
        return self._program.client == "mariadb"

    def initialise(self) -> str:
        if self._is_mariadb:
            return f"mariadb-install-db {_STORAGE} --auth-root-authentication-method=normal --skip-test-db"
        return f"mysqld {_STORAGE} --initialize-insecure"

    def server(self) -> str:
        return f"exec {self._program.path.name} {_STORAGE} {_SETTINGS}"

    def client(self) -> str:
        allow = "" if self._is_mariadb else "--loose-commands --loose-system-command"
        return f"exec {self._program.client} {_CONNECT} -u root --batch --raw --unbuffered --force -N {allow}"

    def accounts(self) -> str:
        lines = ["SET lock_wait_timeout = 2;", "DROP USER IF EXISTS root@'127.0.0.1', root@'::1';"]
        users = {f"{_text(login.user)}@'%'": login.password for login in self._spec.logins}
        for user, password in users.items():
            lines.append(f"CREATE USER {user} IDENTIFIED BY {_text(password)};")
            lines += [f"GRANT ALL ON {_name(database)}.* TO {user};" for database in self._databases]
        return "\n".join(lines)

    def seed(self) -> str:
        return self._clear() + "".join(f"USE {_name(one)}\nsource {SEED}\n" for one in self._databases)

    def save(self, ask: Ask) -> str:
        # All are dumped, so that the names of the launch's databases stay off the command line.
        options = f"{_CONNECT} -u root --all-databases --routines --no-tablespaces --skip-lock-tables"
        dump = f"mariadb-dump {options}" if self._is_mariadb else f"mysqldump {options} --set-gtid-purged=OFF"
        ask(f"system {dump} | awk -f {_FILTER} >/tmp/saved")
        return f"{self._clear()}source /tmp/saved"

    def busy_sessions(self, ask: Ask) -> list[str]:
        return ask(
            "SELECT id FROM information_schema.processlist WHERE host LIKE '127.%' AND (command <> 'Sleep' "
            "OR id IN (SELECT trx_mysql_thread_id FROM information_schema.innodb_trx));"
        )

    def version(self, ask: Ask) -> list[str]:
        return ask(_VERSION)

    def content(self, ask: Ask) -> list[str]:
        return [line for database in self._databases for line in self._content_of(database, ask)]

    def _content_of(self, database: str, ask: Ask) -> list[str]:
        prefix, schema = self._prefix(database), _text(database)
        tables = defaultdict(list)
        for line in ask(
            "SELECT JSON_ARRAY(table_name, column_name, data_type RLIKE 'binary|blob|bit|geom|point') "
            f"FROM information_schema.columns WHERE table_schema = {schema} AND table_name NOT IN (SELECT "
            f"table_name FROM information_schema.views WHERE table_schema = {schema}) ORDER BY 1;"
        ):
            table, column, is_binary = json.loads(line)
            tables[table].append(f"{_text(column)}, {'HEX' if is_binary else ''}({_name(column)})")
        rows = (
            f"SELECT JSON_ARRAY({_text(prefix + table)}, JSON_OBJECT({', '.join(columns)})) "
            f"FROM {_name(database)}.{_name(table)};"
            for table, columns in tables.items()
        )
        definitions = (
            f"SELECT JSON_ARRAY(CONCAT('{prefix}', {name}), CONCAT_WS(' ', {words})) "
            f"FROM information_schema.{source} WHERE {owner} = {schema} ORDER BY 1;"
            for source, owner, name, words in _DEFINITIONS
        )
        return ask("\n".join((*rows, *definitions)))

    def _clear(self) -> str:
        names = map(_name, self._databases)
        return "".join(f"DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name};\n" for name in names)


def _name(text: str) -> str:
    return "`" + text.replace("`", "``") + "`"


def _text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
