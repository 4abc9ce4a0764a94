-- What a message shows of a task. Procedures are not stored: they follow from these rows.
-- A row hangs on its message, not on its encoding, so that it outlasts fading.
CREATE TABLE task_notes (
    user_id BIGINT NOT NULL,
    key     BIGINT NOT NULL,
    kind    INTEGER NOT NULL, -- 0: a request; 1: steps read from text; 2: an action; 3: procedures told
    outcome INTEGER NOT NULL, -- 1: success; -1: failure
    body    TEXT NOT NULL,    -- JSON: the steps, or the procedures
    request TEXT NOT NULL,    -- the start of a person's turn
    PRIMARY KEY (user_id, key),
    FOREIGN KEY (user_id, key) REFERENCES messages (user_id, key) ON DELETE CASCADE
) /*sqlite WITHOUT ROWID */;
