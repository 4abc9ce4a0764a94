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

-- How far a language model has read a user's messages.
CREATE TABLE llm_progress (
    user_id  BIGINT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    last_key BIGINT NOT NULL,
    refusals INTEGER NOT NULL -- replies that were refused for the messages after it
) /*sqlite WITHOUT ROWID */;

-- The whole store's use of a language model, by day in UTC. It holds the cap across processes.
CREATE TABLE llm_usage (
    day           TEXT PRIMARY KEY,
    calls         BIGINT NOT NULL DEFAULT 0,
    failures      BIGINT NOT NULL DEFAULT 0,
    input_tokens  BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    failure       TEXT NOT NULL DEFAULT '' -- of the last call; '' if it went well
) /*sqlite WITHOUT ROWID */;
