-- Claims come from readings. Those that are here already hold until their messages are read again.
ALTER TABLE claims DROP COLUMN sketch;
ALTER TABLE claims DROP COLUMN vector;
ALTER TABLE claims ADD COLUMN attribute TEXT NOT NULL DEFAULT '';
ALTER TABLE claims ADD COLUMN value TEXT NOT NULL DEFAULT '';
ALTER TABLE claims ADD COLUMN about TEXT NOT NULL DEFAULT ''; -- '' for the speaker
ALTER TABLE claims ADD COLUMN asked TEXT NOT NULL DEFAULT '';
ALTER TABLE claims ADD COLUMN rests_on BIGINT NOT NULL DEFAULT 0; -- the message that asked or about is copied from, or that it corrects
ALTER TABLE claims ADD COLUMN valid_from BIGINT NOT NULL DEFAULT 0; -- of a plan
ALTER TABLE claims ADD COLUMN valid_to BIGINT NOT NULL DEFAULT 0; -- of what holds for a time
ALTER TABLE claims ADD COLUMN topic BYTEA; -- with traits, what the learned reader compares statements by
ALTER TABLE claims ADD COLUMN traits BYTEA;
CREATE INDEX claims_by_context ON claims (user_id, rests_on) WHERE rests_on <> 0;

-- Passages are scored by the reading, which a sleep does not have.
ALTER TABLE importance ADD COLUMN passages BYTEA; -- content and upcoming for each, unless they are all alike
ALTER TABLE importance ADD COLUMN chatter INTEGER NOT NULL DEFAULT 0; -- 1 if it is all small talk

-- Finds the turns before a message.
CREATE INDEX messages_by_session ON messages (user_id, session, at, key);

-- Which reader each encoded message was read by. One of a higher version reads it again.
CREATE TABLE readings (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    version INTEGER NOT NULL, -- a reader.Version
    due     BIGINT NOT NULL,  -- workers leave it alone until then
    PRIMARY KEY (user_id, key),
    FOREIGN KEY (user_id, key) REFERENCES encodings (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;
INSERT INTO readings (user_id, key, version, due) SELECT user_id, key, 2, 0 FROM encodings JOIN messages USING (user_id, key);
CREATE INDEX readings_by_version ON readings (version, due, user_id, key);
