-- What a message says about entities, packed into one row. Graphs are built from here.
CREATE TABLE edges (
    user_id   BIGINT NOT NULL,
    key       BIGINT NOT NULL,
    at        BIGINT NOT NULL,
    project   TEXT NOT NULL,
    tags      TEXT NOT NULL,
    relations BYTEA NOT NULL, -- see graphmem/packed.go
    PRIMARY KEY (user_id, key),
    FOREIGN KEY (user_id, key) REFERENCES encodings (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;

-- Edges between two messages that proved useful together, stored in both directions.
CREATE TABLE associations (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    other   BIGINT NOT NULL,
    PRIMARY KEY (user_id, key, other),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE,
    FOREIGN KEY (user_id, other) REFERENCES messages (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;
CREATE INDEX associations_by_other ON associations (user_id, other);

-- Users whose memory is switched off. It stands apart from users, and holds a
-- hash of the name, so that it outlasts forgetting them and does not name them.
CREATE TABLE switched_off (
    tenant    TEXT NOT NULL,
    user_hash TEXT NOT NULL,
    PRIMARY KEY (tenant, user_hash)
) /*sqlite WITHOUT ROWID */;

-- How many items of evidence each warrant has been given to.
CREATE TABLE warrants (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    warrant TEXT NOT NULL,
    served  BIGINT NOT NULL,
    PRIMARY KEY (user_id, warrant)
) /*sqlite WITHOUT ROWID */;
