// Package hook answers Claude Code's hook events: it stores what is said and
// done in a session, and returns the block for the next reply.
package hook

import (
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/exchange/project"
)

// A Handler acts on events for one user.
type Handler struct {
	Engine *engine.Engine
	User   string
	// Project, if set, stands in for that of the event's folder.
	Project string
	// MaxChars is the block's budget, or 0 for the default.
	MaxChars int
}

func (h Handler) project(event Event) string {
	switch {
	case h.Project != "":
		return h.Project
	case event.Folder == "":
		return project.Current()
	}
	return project.Of(event.Folder)
}
