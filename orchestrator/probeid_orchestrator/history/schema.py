"""The tables of a history file, and the steps that bring an older file up to date."""

# Each script takes the file from one version to the next. Add to the end, and never edit.
MIGRATIONS = (
    """
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL, settings TEXT NOT NULL,
        started TEXT NOT NULL, finished TEXT
    );
    CREATE TABLE servers (
        run INTEGER NOT NULL REFERENCES runs, time TEXT NOT NULL, name TEXT NOT NULL, verdict TEXT NOT NULL,
        reason TEXT NOT NULL, cause TEXT, detail TEXT NOT NULL, version TEXT NOT NULL, status TEXT NOT NULL,
        change TEXT, packages TEXT NOT NULL, baseline TEXT, bank_digest TEXT, e_value REAL,
        new_drift INTEGER NOT NULL, alert_due INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (name, run)
    );
    CREATE INDEX servers_by_run ON servers (run, name);
    CREATE INDEX alerts_due ON servers (run) WHERE alert_due;
    CREATE TABLE tools (
        run INTEGER NOT NULL, server TEXT NOT NULL, name TEXT NOT NULL, verdict TEXT NOT NULL,
        reason TEXT NOT NULL, weak INTEGER NOT NULL, calls INTEGER NOT NULL, entries INTEGER NOT NULL,
        mismatches INTEGER NOT NULL, example TEXT NOT NULL,
        FOREIGN KEY (server, run) REFERENCES servers ON DELETE CASCADE
    );
    CREATE INDEX tools_by_server ON tools (server, run)
    """,
    """
    ALTER TABLE runs ADD COLUMN settled TEXT;
    UPDATE runs SET settled = finished;
    ALTER TABLE runs ADD COLUMN tools INTEGER;
    ALTER TABLE runs ADD COLUMN tools_covered INTEGER;
    ALTER TABLE servers ADD COLUMN concern TEXT;
    ALTER TABLE servers ADD COLUMN conditions_digest TEXT;
    ALTER TABLE servers ADD COLUMN short_draws INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE orchestrators (
        id TEXT PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, expires REAL NOT NULL
    );
    CREATE TABLE claims (
        run INTEGER NOT NULL REFERENCES runs, name TEXT NOT NULL, holder TEXT,
        failures INTEGER NOT NULL DEFAULT 0, problem TEXT, failed_at REAL NOT NULL DEFAULT 0,
        PRIMARY KEY (run, name)
    )
    """,
)
