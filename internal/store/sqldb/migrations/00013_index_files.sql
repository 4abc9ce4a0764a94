-- Which files beside an embedded store hold a user's indexes: see mind/files.go.
CREATE TABLE index_files (
    user_id  BIGINT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    format   INTEGER NOT NULL,
    seq      BIGINT NOT NULL, -- the files are exact for the keys that have not changed since
    erasures BIGINT NOT NULL, -- they may hold erased text unless the user's count is this
    sums     TEXT NOT NULL    -- JSON: the size and checksum of each, by part and shard
);
