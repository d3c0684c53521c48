"""What to say to each kind of database."""

from probeid_sandbox.backends.bubblewrap.databases.engines.base import Engine
from probeid_sandbox.backends.bubblewrap.databases.engines.mysql import MySql
from probeid_sandbox.backends.bubblewrap.databases.engines.postgres import Postgres
from probeid_sandbox.backends.bubblewrap.databases.engines.redis import Redis

ENGINES: dict[str, type[Engine]] = {"postgres": Postgres, "mysql": MySql, "redis": Redis}
