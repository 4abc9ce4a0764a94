-- The outbox is each user's sequence of changes. These say how far along it each index on a server is.
ALTER TABLE users ADD COLUMN vectors_seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE users ADD COLUMN graph_seq BIGINT NOT NULL DEFAULT 0;
CREATE INDEX users_owing_vectors ON users (id) WHERE vectors_seq < seq;
CREATE INDEX users_owing_graph ON users (id) WHERE graph_seq < seq;

-- The servers that this store has been opened with, so that any process can tell them of an erasure.
CREATE TABLE sinks (
    name TEXT PRIMARY KEY
) /*sqlite WITHOUT ROWID */;

-- Erased users whom a server may still hold.
CREATE TABLE tombstones (
    sink   TEXT NOT NULL REFERENCES sinks (name) ON DELETE CASCADE,
    erased BIGINT NOT NULL,
    PRIMARY KEY (sink, erased)
) /*sqlite WITHOUT ROWID */;
