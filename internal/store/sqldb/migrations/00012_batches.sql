-- The parts of a batch that is too large for one commit, until each is stored.
-- A row whose n is -1 seals its batch: all parts are here, and all are to be stored.
CREATE TABLE batch_parts (
    batch TEXT NOT NULL,
    n     INTEGER NOT NULL,
    body  TEXT NOT NULL,
    PRIMARY KEY (batch, n)
);
