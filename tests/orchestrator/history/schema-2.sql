-- A made-up history, dumped from the second schema. Never regenerate it.
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE claims (
        run INTEGER NOT NULL REFERENCES runs, name TEXT NOT NULL, holder TEXT,
        failures INTEGER NOT NULL DEFAULT 0, problem TEXT, failed_at REAL NOT NULL DEFAULT 0,
        PRIMARY KEY (run, name)
    );
INSERT INTO "claims" VALUES(4,'com.example/maps',NULL,3,'cannot write to /cache: No space left on device',1772589600.0);
CREATE TABLE orchestrators (
        id TEXT PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, expires REAL NOT NULL
    );
CREATE TABLE runs (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL, settings TEXT NOT NULL,
        started TEXT NOT NULL, finished TEXT
    , settled TEXT, tools INTEGER, tools_covered INTEGER);
INSERT INTO "runs" VALUES(1,'https://registry.example.invalid','{}','2026-03-01T02:00:00.000+00:00','2026-03-01T02:00:00.000+00:00','2026-03-01T02:00:00.000+00:00',NULL,NULL);
INSERT INTO "runs" VALUES(2,'https://registry.example.invalid','{}','2026-03-02T02:00:00.000+00:00','2026-03-02T02:00:00.000+00:00','2026-03-02T02:00:00.000+00:00',NULL,NULL);
INSERT INTO "runs" VALUES(3,'https://registry.example.invalid','{}','2026-03-03T02:00:00.000+00:00','2026-03-03T02:00:00.000+00:00','2026-03-03T02:00:00.000+00:00',NULL,NULL);
INSERT INTO "runs" VALUES(4,'https://registry.example.invalid','{}','2026-03-04T02:00:00.000+00:00','2026-03-04T02:00:00.000+00:00','2026-03-04T02:00:00.000+00:00',NULL,NULL);
CREATE TABLE servers (
        run INTEGER NOT NULL REFERENCES runs, time TEXT NOT NULL, name TEXT NOT NULL, verdict TEXT NOT NULL,
        reason TEXT NOT NULL, cause TEXT, detail TEXT NOT NULL, version TEXT NOT NULL, status TEXT NOT NULL,
        change TEXT, packages TEXT NOT NULL, baseline TEXT, bank_digest TEXT, e_value REAL,
        new_drift INTEGER NOT NULL, alert_due INTEGER NOT NULL DEFAULT 0, concern TEXT, conditions_digest TEXT, short_draws INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (name, run)
    );
INSERT INTO "servers" VALUES(1,'2026-03-01T02:00:00.000+00:00','com.example/rates','recorded','first sighting',NULL,'','1.0.0','active',NULL,'[]','recorded','sha256:00',NULL,0,0,NULL,'00',0);
INSERT INTO "servers" VALUES(1,'2026-03-01T02:00:00.000+00:00','com.example/notes','recorded','first sighting',NULL,'','1.0.0','active',NULL,'[]','recorded','sha256:00',NULL,0,0,NULL,'00',0);
INSERT INTO "servers" VALUES(1,'2026-03-01T02:00:00.000+00:00','com.example/search','recorded','first sighting',NULL,'','1.0.0','active',NULL,'[]','recorded','sha256:00',NULL,0,0,NULL,'00',0);
INSERT INTO "servers" VALUES(1,'2026-03-01T02:00:00.000+00:00','com.example/mail','error','needs a value for MAIL_TOKEN','needs credentials','','1.0.0','active',NULL,'[]',NULL,NULL,NULL,0,0,NULL,NULL,0);
INSERT INTO "servers" VALUES(2,'2026-03-02T02:00:00.000+00:00','com.example/rates','accepted','2 of 2 tools accepted',NULL,'','1.0.0','active',NULL,'[]','recorded','sha256:00',0.0,0,0,NULL,'00',1);
INSERT INTO "servers" VALUES(2,'2026-03-02T02:00:00.000+00:00','com.example/notes','accepted','1 of 1 tool accepted',NULL,'','1.0.0','active',NULL,'[]','recorded','sha256:00',0.0,0,0,NULL,'00',1);
INSERT INTO "servers" VALUES(2,'2026-03-02T02:00:00.000+00:00','com.example/mail','error','needs a value for MAIL_TOKEN','needs credentials','','1.0.0','active',NULL,'[]',NULL,NULL,NULL,0,0,NULL,NULL,0);
INSERT INTO "servers" VALUES(2,'2026-03-02T02:00:00.000+00:00','com.example/search','refused','1 of 1 tool refused',NULL,'','1.0.0','active','service','[]','recorded','sha256:00',100.0,1,0,'changed value',NULL,0);
INSERT INTO "servers" VALUES(3,'2026-03-03T02:00:00.000+00:00','com.example/notes','accepted','1 of 1 tool accepted',NULL,'','1.0.0','active',NULL,'[]','recorded','sha256:00',0.0,0,0,NULL,'00',0);
INSERT INTO "servers" VALUES(3,'2026-03-03T02:00:00.000+00:00','com.example/search','accepted','1 of 1 tool accepted',NULL,'','1.0.0','active',NULL,'[]','recorded','sha256:00',0.0,0,0,NULL,'00',0);
INSERT INTO "servers" VALUES(3,'2026-03-03T02:00:00.000+00:00','com.example/mail','error','needs a value for MAIL_TOKEN','needs credentials','','1.0.0','active',NULL,'[]',NULL,NULL,NULL,0,0,NULL,NULL,0);
INSERT INTO "servers" VALUES(3,'2026-03-03T02:00:00.000+00:00','com.example/rates','refused','1 of 2 tools refused',NULL,'','1.0.0','active','dependencies','[{"name":"decimals","admitted":"1.0","found":"2.0"}]','recorded','sha256:00',100.0,1,0,'changed value',NULL,0);
INSERT INTO "servers" VALUES(4,'2026-03-04T02:00:00.000+00:00','com.example/rates','refused','1 of 2 tools refused',NULL,'','1.0.0','active','dependencies','[{"name":"decimals","admitted":"1.0","found":"2.0"}]','recorded','sha256:00',100.0,0,0,'changed value',NULL,0);
INSERT INTO "servers" VALUES(4,'2026-03-04T02:00:00.000+00:00','com.example/search','accepted','1 of 1 tool accepted',NULL,'','1.0.0','active',NULL,'[]','recorded','sha256:00',0.0,0,0,NULL,'00',0);
INSERT INTO "servers" VALUES(4,'2026-03-04T02:00:00.000+00:00','com.example/mail','error','needs a value for MAIL_TOKEN','needs credentials','','1.0.0','active',NULL,'[]',NULL,NULL,NULL,0,0,NULL,NULL,0);
INSERT INTO "servers" VALUES(4,'2026-03-04T02:00:00.000+00:00','com.example/notes','refused','1 of 1 tool refused',NULL,'','2.0.0','active','new version','[]','recorded','sha256:00',100.0,1,0,'changed value',NULL,0);
CREATE TABLE tools (
        run INTEGER NOT NULL, server TEXT NOT NULL, name TEXT NOT NULL, verdict TEXT NOT NULL,
        reason TEXT NOT NULL, weak INTEGER NOT NULL, calls INTEGER NOT NULL, entries INTEGER NOT NULL,
        mismatches INTEGER NOT NULL, example TEXT NOT NULL,
        FOREIGN KEY (server, run) REFERENCES servers ON DELETE CASCADE
    );
INSERT INTO "tools" VALUES(1,'com.example/rates','convert','recorded','',0,0,0,0,'');
INSERT INTO "tools" VALUES(1,'com.example/rates','symbols','recorded','',0,0,0,0,'');
INSERT INTO "tools" VALUES(1,'com.example/notes','read','recorded','',0,0,0,0,'');
INSERT INTO "tools" VALUES(1,'com.example/search','find','recorded','',0,0,0,0,'');
INSERT INTO "tools" VALUES(2,'com.example/rates','convert','accepted','',0,0,0,0,'');
INSERT INTO "tools" VALUES(2,'com.example/rates','symbols','accepted','',0,0,0,0,'');
INSERT INTO "tools" VALUES(2,'com.example/notes','read','accepted','',0,0,0,0,'');
INSERT INTO "tools" VALUES(2,'com.example/search','find','refused','',0,0,0,0,'values: the answer differs
     input  find {"n": 7}
  admitted  "14"
  observed  "21"');
INSERT INTO "tools" VALUES(3,'com.example/notes','read','accepted','',0,0,0,0,'');
INSERT INTO "tools" VALUES(3,'com.example/search','find','accepted','',0,0,0,0,'');
INSERT INTO "tools" VALUES(3,'com.example/rates','convert','refused','',0,0,0,0,'values: the answer differs
     input  convert {"n": 7}
  admitted  "14"
  observed  "21"');
INSERT INTO "tools" VALUES(3,'com.example/rates','symbols','accepted','',0,0,0,0,'');
INSERT INTO "tools" VALUES(4,'com.example/rates','convert','refused','',0,0,0,0,'values: the answer differs
     input  convert {"n": 7}
  admitted  "14"
  observed  "21"');
INSERT INTO "tools" VALUES(4,'com.example/rates','symbols','accepted','',0,0,0,0,'');
INSERT INTO "tools" VALUES(4,'com.example/search','find','accepted','',0,0,0,0,'');
INSERT INTO "tools" VALUES(4,'com.example/notes','read','refused','',0,0,0,0,'values: the answer differs
     input  read {"n": 7}
  admitted  "14"
  observed  "21"');
CREATE INDEX servers_by_run ON servers (run, name);
CREATE INDEX alerts_due ON servers (run) WHERE alert_due;
CREATE INDEX tools_by_server ON tools (server, run)
    ;
COMMIT;
