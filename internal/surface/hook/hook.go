// Package hook answers the hook events of Claude Code, Codex and Gemini CLI: it stores
// what is said and done in a session, and returns the block for the next reply.
package hook

import (
	"context"

	"github.com/rem-rag/remrag/engine"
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

// at returns h with the project of the event's folder, unless it has one. Only storing
// notes the folder, so that recall waits for no write.
func (h Handler) at(ctx context.Context, event Event, storing bool) (_ Handler, err error) {
	access := h.Engine.Access()
	if access.ReadOnly = !storing; h.Project == "" {
		h.Project, err = h.Engine.As(access).ProjectAt(ctx, h.User, event.Folder)
	}
	return h, err
}
