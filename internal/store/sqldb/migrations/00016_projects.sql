CREATE TABLE projects (
    user_id  BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name     TEXT NOT NULL,
    excluded INTEGER NOT NULL,
    PRIMARY KEY (user_id, name)
) /*sqlite WITHOUT ROWID */;
INSERT INTO projects (user_id, name, excluded) SELECT DISTINCT user_id, project, 0 FROM messages WHERE project <> '';

-- The working folders that lead to each project: see memory.Folder.
CREATE TABLE folders (
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    path    TEXT NOT NULL,
    remote  TEXT NOT NULL,
    git     INTEGER NOT NULL,
    gone    INTEGER NOT NULL,
    project TEXT NOT NULL,
    PRIMARY KEY (user_id, path, remote)
) /*sqlite WITHOUT ROWID */;
