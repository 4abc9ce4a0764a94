-- A revoked key keeps its row, so that revoking the last one does not open the store to all.
CREATE TABLE api_keys (
    hash       TEXT PRIMARY KEY, -- SHA-256 of the secret, in hex
    id         TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    user_name  TEXT NOT NULL,
    read_only  INTEGER NOT NULL,
    rate_limit DOUBLE PRECISION NOT NULL,
    created    BIGINT NOT NULL,
    revoked    BIGINT NOT NULL
) /*sqlite WITHOUT ROWID */;

-- The outbox of webhooks: one row for each event and receiver.
CREATE TABLE deliveries (
    user_id  BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    id       TEXT NOT NULL,
    receiver TEXT NOT NULL, -- a hash of its URL, which may hold a credential
    body     TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    due      BIGINT NOT NULL,
    PRIMARY KEY (user_id, id, receiver)
) /*sqlite WITHOUT ROWID */;
CREATE INDEX deliveries_by_due ON deliveries (receiver, due);
