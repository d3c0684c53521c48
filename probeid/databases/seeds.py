"""What a database holds at first. Stored banks depend on the defaults, so those must never change."""

from collections.abc import Mapping

from probeid.bank.fixture import Member
from probeid.model.upstream import DatabaseKind

_SQL = """\
CREATE TABLE customers (id {key}, name VARCHAR(200), email VARCHAR(200), city VARCHAR(200));
CREATE TABLE products (id {key}, title VARCHAR(200), price DECIMAL(12,2), stock INTEGER);
CREATE TABLE orders (
  id {key}, customer_id INTEGER, product_id INTEGER, quantity INTEGER, note TEXT,
  FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE,
  FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE
);
CREATE INDEX customers_by_city ON customers (city);
INSERT INTO customers (name, email, city) VALUES
  ('Mara Lind', 'mara@example.com', 'Oslo'), ('Tomás Reis', 'tomas@example.org', 'Porto'),
  ('Aiko Mori', 'aiko@example.net', 'Kyoto'), ('Ben Okafor', NULL, 'Lagos'),
  ('Ida Berg', 'ida@example.com', 'Oslo');
INSERT INTO products (title, price, stock) VALUES
  ('Lamp', 24.50, 12), ('Desk', 180.00, 3), ('Notebook', 3.25, 140), ('Chair', 75.99, 0);
INSERT INTO orders (customer_id, product_id, quantity, note) VALUES
  (1, 2, 1, 'Leave at the door'), (3, 3, 10, NULL), (2, 1, 2, 'A gift'),
  (1, 4, 4, 'Call first'), (5, 3, 7, 'Second floor'), (4, 1, 3, 'Paid in advance');
"""
_DEFAULTS: dict[DatabaseKind, str] = {
    "postgres": _SQL.format(key="SERIAL PRIMARY KEY"),
    "mysql": _SQL.format(key="INTEGER AUTO_INCREMENT PRIMARY KEY"),
    "redis": """\
SET greeting "Good morning"
SET visits 42
SET config:theme dark
SET config:language pt
HSET customer:1 name "Mara Lind" city Oslo
HSET customer:2 name "Aiko Mori" city Kyoto
RPUSH orders lamp desk notebook
SADD tags 7 19 23
ZADD scores 12 mara 30 aiko 21 ben
XADD events 1-1 action login customer 1
XADD events 2-1 action order customer 2
""",
}


def seed(kind: DatabaseKind, fixture: Mapping[str, Member]) -> str:
    """The fixture's file named for the kind, or else all at its top with that suffix, or else the default."""
    suffix = ".redis" if kind == "redis" else ".sql"
    found = sorted(
        path
        for path, one in fixture.items()
        if one.kind == "file" and path.endswith(suffix) and "/" not in path
    )
    shared = [path for path in found if path.removesuffix(suffix) not in _DEFAULTS]
    paths = [kind + suffix] if kind + suffix in found else shared
    return "\n".join(fixture[path].data.decode("utf-8-sig", "replace") for path in paths) or _DEFAULTS[kind]
