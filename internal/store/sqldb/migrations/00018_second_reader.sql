-- What a language model found in a message. A row is there once it has read the message, even if it found nothing.
CREATE TABLE findings (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    body    TEXT NOT NULL, -- JSON: a list of reader.Finding, or ''
    PRIMARY KEY (user_id, key),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
);
INSERT INTO findings (user_id, key, body)
    SELECT user_id, key, '' FROM messages JOIN llm_progress USING (user_id) WHERE key <= last_key AND role = 'user' AND origin = '';
DROP TABLE llm_progress;

ALTER TABLE claims ADD COLUMN wording TEXT NOT NULL DEFAULT ''; -- the language model's, if it is inferred

ALTER TABLE readings ADD COLUMN need INTEGER NOT NULL DEFAULT 0; -- an episodic.Need
ALTER TABLE readings ADD COLUMN refusals INTEGER NOT NULL DEFAULT 0; -- of the language model's replies about it
UPDATE readings SET need = 3 WHERE (user_id, key) IN (SELECT user_id, key FROM messages WHERE role = 'user' AND origin = '');
CREATE INDEX readings_by_need ON readings (need, user_id, key) WHERE need > 0;
