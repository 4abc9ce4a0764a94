-- These let a pass find its work without reading all of a user's rows.
-- A query that wants a partial index must repeat its condition word for word.
CREATE INDEX importance_by_due ON importance (user_id, due);
CREATE INDEX importance_by_print ON importance (user_id, print, key, due, loose) WHERE print <> 0 AND due <> -9223372036854775808; -- seen by a pass
CREATE INDEX importance_loose ON importance (user_id, loose, key, due, print) WHERE loose = 1;
CREATE INDEX fades_by_twin ON fades (user_id, twin) WHERE twin > 0;
CREATE INDEX fades_prior ON fades (user_id, prior) WHERE prior = 1;
CREATE INDEX reinforcements_pending ON reinforcements (user_id, pass, key, at) WHERE pass = -1;
ALTER TABLE sleepers ADD COLUMN doubted BYTEA; -- keys as uvarints: the messages whose doubts the last pass left open

-- The code points in a user's memories up to a key, as the last pass left them.
CREATE TABLE sizes (
    user_id  BIGINT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    erasures BIGINT NOT NULL, -- the row holds only while the user's count is this
    through  BIGINT NOT NULL,
    active   BIGINT NOT NULL, -- with gists and summaries
    said     BIGINT NOT NULL,
    people   BIGINT NOT NULL  -- what people said
) /*sqlite WITHOUT ROWID */;

-- Sketches of the claims of 128 keys at a time: see semantic/fact_pages.go.
CREATE TABLE claim_pages (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    page    BIGINT NOT NULL,
    packed  INTEGER NOT NULL, -- 0 while it has to be worked out from the claims
    body    BYTEA,
    PRIMARY KEY (user_id, page)
);
CREATE INDEX claim_pages_to_pack ON claim_pages (user_id, packed, page) WHERE packed = 0;
INSERT INTO claim_pages (user_id, page, packed) SELECT DISTINCT user_id, key / 128, 0 FROM claims;
