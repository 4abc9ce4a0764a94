package memory

import "time"

// A Project is a body of work whose memories hold only within it.
type Project struct {
	Name     string    `json:"name"`
	Messages int       `json:"messages"`
	Last     time.Time `json:"last,omitzero" doc:"When its latest message was said."`
	Excluded bool      `json:"excluded" doc:"While true, nothing is stored or recalled in it."`
	Folders  []string  `json:"folders" doc:"The working folders that lead to it."`
	Remotes  []string  `json:"remotes" doc:"The Git remotes that lead to it."`
}

// A ProjectRef names a project of a user.
type ProjectRef struct {
	User    string `json:"user"`
	Project string `json:"project"`
}

// A ProjectMove gives a project's memories and folders another project's name.
type ProjectMove struct {
	ProjectRef
	To string `json:"to"`
}

// An Exclusion says whether memory is off in a project.
type Exclusion struct {
	ProjectRef
	Excluded *bool `json:"excluded" doc:"While true, nothing is stored or recalled in the project."`
}

// A Folder is where an agent works. Its paths are written with forward slashes.
type Folder struct {
	// Path is the top of its repository if that was found, and else the working folder. It is blank for no project.
	Path string `json:"path"`
	// Remote is its repository's, without scheme, user or ".git".
	Remote string `json:"remote,omitempty"`
	// Git is set if it lies in a repository.
	Git bool `json:"git,omitempty"`
	// Gone is set if all that is left of it is a path in some history.
	Gone bool `json:"gone,omitempty"`
	// Top is set if Path is known to be the top of a repository, and so part of no other project.
	Top bool `json:"-"`
	// Worktree is the top of the linked worktree that it lies in, if any.
	Worktree string `json:"-"`
}
