-- What is known of each encoded message's worth, and when sleep must look at it next.
CREATE TABLE importance (
    user_id  BIGINT NOT NULL,
    key      BIGINT NOT NULL,
    content  INTEGER NOT NULL, -- the logit of its best passage, in thousandths
    upcoming BIGINT NOT NULL,  -- the end of a later date that it names, or 0
    print    BIGINT NOT NULL,  -- the same for messages that may be duplicates; 0 once it has faded
    due      BIGINT NOT NULL,  -- microseconds; the least value until sleep has seen it
    loose    INTEGER NOT NULL, -- 1 while it waits for others on its topic
    PRIMARY KEY (user_id, key),
    FOREIGN KEY (user_id, key) REFERENCES encodings (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;

-- Each time a message was recalled, judged, restored or pinned.
CREATE TABLE reinforcements (
    user_id  BIGINT NOT NULL,
    key      BIGINT NOT NULL,
    kind     TEXT NOT NULL,
    occasion TEXT NOT NULL,   -- a trace's id or a day; each counts once
    at       BIGINT NOT NULL,
    pass     BIGINT NOT NULL, -- the pass from which it counts; 0 if at once, -1 if not yet
    PRIMARY KEY (user_id, key, kind, occasion),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;

-- Pairs of messages that were useful for one query. Those that recur become edges.
CREATE TABLE candidate_edges (
    user_id  BIGINT NOT NULL,
    key      BIGINT NOT NULL,
    other    BIGINT NOT NULL,
    occasion TEXT NOT NULL,
    pass     BIGINT NOT NULL, -- the pass that promoted it, or 0
    PRIMARY KEY (user_id, key, other, occasion),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE,
    FOREIGN KEY (user_id, other) REFERENCES messages (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;
CREATE INDEX candidate_edges_by_other ON candidate_edges (user_id, other);

CREATE TABLE archive_blocks (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    n       BIGINT NOT NULL,
    body    BYTEA NOT NULL, -- zstd of, for each message: key and length as uvarints, then the text
    PRIMARY KEY (user_id, n)
);

-- Where a message's whole text is. It is copied here before any of it fades.
CREATE TABLE archive (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    block   BIGINT NOT NULL,
    chars   INTEGER NOT NULL, -- code points in the whole text
    PRIMARY KEY (user_id, key),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;

-- What is left of each archived message. A prior row is how it stood before the last pass.
CREATE TABLE fades (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    prior   INTEGER NOT NULL,
    pass    BIGINT NOT NULL,
    at      BIGINT NOT NULL,
    twin    BIGINT NOT NULL, -- the message that it was merged into, or 0
    kept    BYTEA,           -- the active spans of its whole text, as uvarints
    gist    TEXT NOT NULL,   -- rare words of the rest, which the keyword index still covers
    faint   BYTEA,           -- coarse vectors of the rest, read only for a message near the top
    PRIMARY KEY (user_id, key, prior),
    FOREIGN KEY (user_id, key) REFERENCES archive (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;

-- The result of a running pass, which its last transaction applies.
CREATE TABLE staged (
    user_id  BIGINT NOT NULL,
    key      BIGINT NOT NULL,
    due      BIGINT NOT NULL,
    loose    INTEGER NOT NULL,
    fades    INTEGER NOT NULL, -- 1 if the columns below apply
    twin     BIGINT NOT NULL,
    kept     BYTEA,
    gist     TEXT NOT NULL,
    faint    BYTEA,
    text     TEXT NOT NULL,
    passages BYTEA,
    PRIMARY KEY (user_id, key),
    FOREIGN KEY (user_id, key) REFERENCES importance (user_id, key) ON DELETE CASCADE
);

CREATE TABLE summaries (
    user_id    BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    key        BIGINT NOT NULL,
    id         TEXT NOT NULL,    -- stays the same as its topic grows
    pass       BIGINT NOT NULL,  -- the pass that wrote it
    retired    INTEGER NOT NULL, -- 1 if the last pass replaced it; kept for undo
    session    TEXT NOT NULL,    -- set if it folds a session; such a summary is in no index
    project    TEXT NOT NULL,
    tags       TEXT NOT NULL,
    since      BIGINT NOT NULL,
    at         BIGINT NOT NULL,
    utc_offset INTEGER NOT NULL,
    inferred   INTEGER NOT NULL,
    formed     INTEGER NOT NULL, -- how many sources it had when it was last clustered
    cohesion   DOUBLE PRECISION NOT NULL,
    space      TEXT NOT NULL,    -- the model of centroid
    title      TEXT NOT NULL,
    text       TEXT NOT NULL,    -- '' from the erasure of a source until the next pass
    sources    BYTEA,            -- keys as uvarints, the most typical first
    centroid   BYTEA,
    PRIMARY KEY (user_id, key)
);
CREATE INDEX summaries_by_session ON summaries (user_id, session);

-- The sentences that a summary quotes.
CREATE TABLE quotes (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    n       INTEGER NOT NULL,
    source  BIGINT NOT NULL,
    text    TEXT NOT NULL,
    PRIMARY KEY (user_id, key, n),
    FOREIGN KEY (user_id, key) REFERENCES summaries (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;

CREATE TABLE sleepers (
    user_id  BIGINT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    passes   BIGINT NOT NULL,
    undoable BIGINT NOT NULL, -- the pass that undo would reverse, or 0
    through  BIGINT NOT NULL, -- messages above this key are new
    at       BIGINT NOT NULL, -- the now of the last pass
    ran      BIGINT NOT NULL  -- the clock at the last pass
) /*sqlite WITHOUT ROWID */;

-- Reports name memories by key and hold none of their text.
CREATE TABLE sleep_reports (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    pass    BIGINT NOT NULL,
    undone  INTEGER NOT NULL,
    body    BYTEA NOT NULL,
    PRIMARY KEY (user_id, pass)
);
