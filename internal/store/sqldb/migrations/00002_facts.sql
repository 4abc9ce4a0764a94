-- What messages assert. Facts are not stored: they follow from these rows.
-- Claims hang on their message, not on its encoding, so that they outlast its fading.
CREATE TABLE claims (
    user_id    BIGINT NOT NULL,
    key        BIGINT NOT NULL,
    n          INTEGER NOT NULL, -- its place among the message's claims
    kind       TEXT NOT NULL,
    rule       TEXT NOT NULL,
    flags      INTEGER NOT NULL, -- 1: negative, 2: done, 4: announces a change
    confidence INTEGER NOT NULL, -- percent
    span_start INTEGER NOT NULL, -- of its sentence, in the text as it was said
    span_end   INTEGER NOT NULL,
    text       TEXT NOT NULL,
    sketch     BYTEA NOT NULL,
    vector     BYTEA,            -- always the local model's, whichever fills the store
    PRIMARY KEY (user_id, key, n),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
);

-- A claim's best link to an earlier one, for each project that the earlier may be in.
CREATE TABLE claim_links (
    user_id  BIGINT NOT NULL,
    key      BIGINT NOT NULL,
    n        INTEGER NOT NULL,
    to_key   BIGINT NOT NULL,
    to_n     INTEGER NOT NULL,
    relation INTEGER NOT NULL, -- 1: doubts, 2: replaces, 3: fulfils, 4: restates
    score    DOUBLE PRECISION NOT NULL,
    crowd    INTEGER NOT NULL, -- a replacement is only a doubt if its claim has more earlier ones
    PRIMARY KEY (user_id, key, n, to_key, to_n),
    FOREIGN KEY (user_id, key, n) REFERENCES claims (user_id, key, n) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;
CREATE INDEX claim_links_by_target ON claim_links (user_id, to_key);

-- Pins, retractions and corrections. They name a claim by its words, and so outlast re-encoding.
CREATE TABLE fact_marks (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    digest  BIGINT NOT NULL, -- of quote
    mark    TEXT NOT NULL,
    by_key  BIGINT NOT NULL, -- the message that corrects it, or 0
    at      BIGINT NOT NULL,
    quote   TEXT NOT NULL,
    PRIMARY KEY (user_id, key, digest, mark, by_key),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
);

CREATE TABLE inferences (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    digest  BIGINT NOT NULL, -- of text
    kind    TEXT NOT NULL,
    text    TEXT NOT NULL,
    quote   TEXT NOT NULL,
    PRIMARY KEY (user_id, key, digest),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
);

-- Counts the writes to a user's rows in the tables above.
CREATE TABLE fact_epochs (
    user_id BIGINT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    epoch   BIGINT NOT NULL
) /*sqlite WITHOUT ROWID */;
