-- A turn that wrote a file or ran a command.
CREATE TABLE checkpoints (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn    INTEGER NOT NULL,
    project BLOB NOT NULL,
    -- Times in this file are nanoseconds since 1970, as files have them.
    created INTEGER NOT NULL,
    UNIQUE (session, turn)
) STRICT;
CREATE INDEX checkpoints_by_project ON checkpoints (project);

-- What stood at a path before the turn and after it.
CREATE TABLE changes (
    checkpoint INTEGER NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    path       BLOB NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (checkpoint, path)
) STRICT, WITHOUT ROWID;

-- A write or a command whose changes are not recorded yet. After a crash these are what is left to do.
CREATE TABLE activities (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    checkpoint INTEGER NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    path       BLOB NOT NULL,
    exposure   INTEGER NOT NULL,
    since      INTEGER NOT NULL,
    alive      INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;

-- Files that were written under the label `untrusted`. They outlast the session that wrote them.
CREATE TABLE file_labels (
    path     BLOB PRIMARY KEY,
    -- 1 for the output of commands with network access, 2 for pages and attachments.
    exposure INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT, WITHOUT ROWID;
