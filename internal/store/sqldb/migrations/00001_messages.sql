-- Times are Unix microseconds. Lists and maps are JSON, or '' when empty.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) /*sqlite WITHOUT ROWID */;

CREATE TABLE users (
    id       BIGINT PRIMARY KEY,
    tenant   TEXT NOT NULL,
    name     TEXT NOT NULL,
    seq      BIGINT NOT NULL DEFAULT 0, -- counts the user's writes
    last_key BIGINT NOT NULL DEFAULT 0,
    erasures BIGINT NOT NULL DEFAULT 0,
    UNIQUE (tenant, name)
) /*sqlite WITHOUT ROWID */;

-- The last write to each key. A row outlives its memory, so that indexes learn of the erasure.
CREATE TABLE changes (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    key     BIGINT NOT NULL,
    seq     BIGINT NOT NULL,
    PRIMARY KEY (user_id, key)
) /*sqlite WITHOUT ROWID */;
CREATE INDEX changes_by_seq ON changes (user_id, seq);

CREATE TABLE messages (
    user_id     BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    key         BIGINT NOT NULL,
    ref         TEXT NOT NULL,
    id          TEXT NOT NULL,   -- the caller's, or '' if that is ref
    digest      BIGINT NOT NULL, -- of the text as first sent, to tell a resend from a conflict
    session     TEXT NOT NULL,
    role        TEXT NOT NULL,
    speaker     TEXT NOT NULL,
    at          BIGINT NOT NULL,
    utc_offset  INTEGER NOT NULL,
    project     TEXT NOT NULL,
    tags        TEXT NOT NULL,
    action      TEXT NOT NULL,
    outcome     TEXT NOT NULL,
    origin      TEXT NOT NULL,
    version     INTEGER NOT NULL,
    stored      BIGINT NOT NULL,
    updated     BIGINT NOT NULL, -- 0 until it is corrected
    archived    INTEGER NOT NULL,
    chars       INTEGER NOT NULL, -- code points in text
    metadata    TEXT NOT NULL,
    text        TEXT NOT NULL,    -- what the indexes cover; less than was said once archived
    PRIMARY KEY (user_id, key)
);
CREATE UNIQUE INDEX messages_by_ref ON messages (ref);

-- The wordings that corrections replaced.
CREATE TABLE revisions (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    version INTEGER NOT NULL,
    at      BIGINT NOT NULL,
    text    TEXT NOT NULL,
    PRIMARY KEY (user_id, key, version),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;

-- Messages that still have to be encoded.
CREATE TABLE backlog (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    stage   INTEGER NOT NULL, -- 0: untouched; 1: all done but its vectors
    due     BIGINT NOT NULL,  -- workers leave it alone until then
    PRIMARY KEY (user_id, key),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;
CREATE INDEX backlog_by_due ON backlog (stage, due);

-- One row for each encoded memory. Whatever was derived from it cascades from here.
CREATE TABLE encodings (
    user_id  BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    key      BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    project  TEXT NOT NULL,
    tags     TEXT NOT NULL,
    passages BYTEA, -- for each: start, end and width as uvarints, then the int8 vector
    PRIMARY KEY (user_id, key)
);

CREATE TABLE sessions (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    session TEXT NOT NULL,
    expires BIGINT NOT NULL,
    state   BYTEA NOT NULL,
    PRIMARY KEY (user_id, session)
) /*sqlite WITHOUT ROWID */;

CREATE TABLE checkpoints (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    id      TEXT NOT NULL,
    at      BIGINT NOT NULL,
    state   TEXT NOT NULL,
    PRIMARY KEY (user_id, id)
) /*sqlite WITHOUT ROWID */;

CREATE TABLE traces (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    n       BIGINT NOT NULL, -- rises with each of the user's traces
    id      TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (user_id, n)
);
