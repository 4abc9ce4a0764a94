-- Finds a project's latest sessions. task_notes also gains the kinds 4, the files of an edit, and 5, the errors that a message shows.
CREATE INDEX messages_by_project ON messages (user_id, project, at, session) WHERE project <> '';
