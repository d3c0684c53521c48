"""Redis and Valkey."""

from typing import ClassVar

from probeid_sandbox.backends.bubblewrap.databases.engines.base import PEM, PORT, Ask, Engine
from probeid_sandbox.interface import Login

_TLS_PORT = PORT + 1
_TLS = f"--tls-port {_TLS_PORT} --tls-cert-file {PEM} --tls-key-file {PEM} --tls-auth-clients no"
_EACH_KEY = """
local lines = {}
for db = 0, 15 do
  redis.call('SELECT', db)
  local keys = redis.call('KEYS', '*')
  table.sort(keys)
  for _, key in ipairs(keys) do table.insert(lines, line(db, key)) end
end
return lines
"""
_CONTENT = """
local reads = {string = {'GET'}, list = {'LRANGE', 0, -1}, set = {'SMEMBERS'}, hash = {'HGETALL'},
  zset = {'ZRANGE', 0, -1, 'WITHSCORES'}, stream = {'XRANGE', '-', '+'}}
local function line(db, key)
  local kind = redis.call('TYPE', key).ok
  local read = reads[kind] or {'DUMP'}
  local value = redis.call(read[1], key, unpack(read, 2))
  if kind == 'set' then table.sort(value) end
  if kind == 'hash' then
    local fields = {}
    for at = 1, #value, 2 do fields[value[at]] = value[at + 1] end
    value = fields
  end
  return cjson.encode({tostring(db), {key = key, [kind] = value, expires = redis.call('PTTL', key) >= 0}})
end
"""
_SAVE = r"""
local function quoted(text)
  return '"' .. text:gsub('.', function(one) return string.format('\\x%02x', one:byte()) end) .. '"'
end
local function line(db, key)
  local life = math.max(0, redis.call('PTTL', key))
  return string.format('SELECT %d\nRESTORE %s %d %s', db, quoted(key), life, quoted(redis.call('DUMP', key)))
end
"""


class Redis(Engine):
    """The launch's users may run all but the administrative commands."""

    ready = b"Ready to accept connections"
    error = r"ERR\b|WRONG[A-Z]+ |NO(AUTH|PERM) |BUSY|Error: |Could not connect|Invalid argument"
    echo = "ECHO {}"
    # It seeds its hash tables from here, and they decide the order of keys in its answers.
    files: ClassVar = {"/dev/urandom": bytes(4096)}

    def port_for(self, login: Login) -> int:
        return _TLS_PORT if login.tls else PORT

    def initialise(self) -> str:
        return "mkdir db"

    def server(self) -> str:
        tls = _TLS if any(login.tls for login in self._spec.logins) else ""
        settings = f"--port {PORT} --bind 127.0.0.1 --dir db --save '' --activerehashing no"
        return f"exec {self._program.path.name} {settings} {tls}"

    def client(self) -> str:
        return f"exec {self._program.client} -p {PORT} --raw"

    def accounts(self) -> str:
        rights = "on ~* &* +@all"
        lines = [f"ACL SETUSER probeid {rights} nopass", "AUTH probeid any", "ACL SETUSER default -@admin"]
        for login in self._spec.logins:
            password = _text(f">{login.password}") if login.password else "nopass"
            lines.append(f"ACL SETUSER {_text(login.user)} {rights} -@admin {password}")
        # With no password left, nobody else can log in as us.
        return "\n".join((*lines, "ACL SETUSER probeid resetpass"))

    def seed(self) -> str:
        numbers = (database if database.isdecimal() else "0" for database in self._databases)
        return "FLUSHALL" + "".join(
            f"\nSELECT {number}\n{self._spec.seed}" for number in dict.fromkeys(numbers)
        )

    def save(self, ask: Ask) -> str:
        return "\n".join(("FLUSHALL", *ask(f"EVAL {_text(_SAVE + _EACH_KEY)} 0")))

    def busy_sessions(self, ask: Ask) -> list[str]:
        return []  # Redis has no locks.

    def version(self, ask: Ask) -> list[str]:
        counts = ("rdb_changes_since_last_save", "expired_keys")
        return [line for line in ask("INFO persistence\nINFO stats") if line.startswith(counts)]

    def content(self, ask: Ask) -> list[str]:
        return ask(f"EVAL {_text(_CONTENT + _EACH_KEY)} 0")


def _text(text: str) -> str:
    return '"' + "".join(f"\\x{byte:02x}" for byte in text.encode(errors="surrogateescape")) + '"'
