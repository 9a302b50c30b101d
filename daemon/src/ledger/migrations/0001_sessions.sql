CREATE TABLE sessions (
    id        INTEGER PRIMARY KEY,
    name      TEXT,
    channel   TEXT NOT NULL,
    keep      TEXT NOT NULL,
    title     TEXT NOT NULL,
    cwd       TEXT NOT NULL,
    messages  INTEGER NOT NULL DEFAULT 0,
    -- Times are milliseconds since 1970, in UTC.
    created   INTEGER NOT NULL,
    updated   INTEGER NOT NULL,
    -- Since the last compaction, the history can be built from the events after this one.
    history_after INTEGER NOT NULL DEFAULT 0,
    -- The turn that has no end yet. After a crash this is all that recovery looks at.
    open_turn INTEGER
) STRICT;
CREATE UNIQUE INDEX sessions_by_name ON sessions (name) WHERE name IS NOT NULL;
CREATE INDEX sessions_to_recover ON sessions (id) WHERE open_turn IS NOT NULL OR keep = 'temporary';

CREATE TABLE events (
    id      INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    turn    INTEGER NOT NULL,
    time    INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    body    TEXT NOT NULL,
    UNIQUE (session, seq)
) STRICT;

-- Text that many sessions share, stored once under its SHA-256.
CREATE TABLE objects (
    hash  TEXT PRIMARY KEY,
    -- How many events name it.
    uses  INTEGER NOT NULL,
    body  TEXT NOT NULL
) STRICT;

-- `hash` is SHA-256 over the previous hash, `seq` in decimal and `body`.
CREATE TABLE audit (
    -- SQLite then remembers the highest number apart from the rows, which shows when the newest are missing.
    seq  INTEGER PRIMARY KEY AUTOINCREMENT,
    hash TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;

CREATE TABLE grants (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    -- Null for a grant that holds in every session.
    session INTEGER REFERENCES sessions ON DELETE CASCADE,
    created INTEGER NOT NULL,
    body    TEXT NOT NULL,
    -- How much untrusted text the session had seen when the owner answered.
    settles TEXT NOT NULL
) STRICT;
CREATE INDEX grants_by_holder ON grants (session, project);

-- The SHA-256 of the content that the owner trusts at a path.
CREATE TABLE trust (
    path TEXT PRIMARY KEY,
    hash TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- One request to a model, whether or not it gave a reply.
CREATE TABLE calls (
    id          INTEGER PRIMARY KEY,
    session     INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn        INTEGER NOT NULL,
    started     INTEGER NOT NULL,
    millis      INTEGER NOT NULL,
    provider    TEXT NOT NULL,
    model       TEXT NOT NULL,
    purpose     TEXT NOT NULL,
    traced      INTEGER NOT NULL,
    input       INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    reasoning   INTEGER NOT NULL,
    estimated   INTEGER NOT NULL,
    -- At that day's rates. Null if they were not known.
    usd         REAL,
    error       TEXT
) STRICT;
CREATE INDEX calls_by_turn ON calls (session, turn);

-- Totals by local date, apart from `calls` so that erasing a session does not reset the limit.
CREATE TABLE spend (
    day             TEXT PRIMARY KEY,
    usd             REAL NOT NULL,
    unpriced_tokens INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
