package mcp

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// session names the working memory of a call. Each project has its own, which a
// restarted agent finds again.
func (c Caller) session(name string) string {
	if c.Project == "" {
		return cmp.Or(name, "mcp")
	}
	return cmp.Or(name, ids.Derive("mcp", c.Project))
}

type taskInput struct {
	Goal        *string  `json:"goal,omitempty" doc:"Replaces the goal."`
	Decisions   []string `json:"decisions,omitempty" doc:"Open decisions to add."`
	Approvals   []string `json:"approvals,omitempty" doc:"Pending approvals to add."`
	Paths       []string `json:"paths,omitempty" doc:"Touched files to add."`
	Constraints []string `json:"constraints,omitempty" doc:"Constraints to add."`
	Remove      []string `json:"remove,omitempty" doc:"Items of those four lists that are settled, word for word."`
	Note        string   `json:"note,omitempty" doc:"A line to add to the scratchpad."`
	Scratchpad  *string  `json:"scratchpad,omitempty" doc:"Replaces the scratchpad."`
	Clear       bool     `json:"clear,omitempty" doc:"Drop all of the state, when the task is done."`
	Session     string   `json:"session,omitempty" doc:"A name that keeps this task apart from others running in the same project."`
	Cursor      string   `json:"cursor,omitempty" doc:"Read on from where the last reply ended."`
}

func (c Caller) task(ctx context.Context, in taskInput) ([]string, error) {
	ref := memory.SessionRef{User: c.User, Session: c.session(in.Session)}
	change := memory.SessionChange{
		Goal: in.Goal, Decisions: in.Decisions, Approvals: in.Approvals, Paths: in.Paths, Constraints: in.Constraints,
		Remove: in.Remove, Note: in.Note, Scratchpad: in.Scratchpad,
	}
	changes := !reflect.ValueOf(change).IsZero()
	var (
		session memory.Session
		err     error
	)
	switch {
	case (changes || in.Clear) && in.Cursor != "":
		err = valid.Errorf("cursor", "it comes beside a change; make the change first, then read on")
	case changes && in.Clear:
		err = valid.Errorf("clear", "it comes beside a change; clear first, then start the new task")
	case in.Clear:
		session, err = c.Engine.ClearSession(ctx, ref)
	case changes:
		change.SessionRef = ref
		session, err = c.Engine.UpdateSession(ctx, change)
	default:
		if err = c.checkOn(ctx); err == nil {
			session, err = c.Engine.Session(ctx, ref)
		}
	}
	if err != nil {
		return nil, err
	}
	state, next, err := pageOf(describeTask(session), in.Cursor)
	if next != "" {
		return []string{state, fmt.Sprintf("There is more: call task with cursor %q.", next)}, nil
	}
	return []string{state}, err
}

func describeTask(session memory.Session) string {
	var b strings.Builder
	section := func(title string, items ...string) {
		if len(items) == 0 || items[0] == "" {
			return
		}
		b.WriteString(title + ":\n")
		for _, item := range items {
			b.WriteString("- " + strings.ReplaceAll(item, "\n", "\n  ") + "\n")
		}
	}
	section("Goal", session.Task.Goal)
	section("Constraints", session.Task.Constraints...)
	section("Open decisions", session.Task.Decisions...)
	section("Pending approvals", session.Task.Approvals...)
	section("Touched paths", session.Task.Paths...)
	if session.Scratchpad != "" {
		b.WriteString("Scratchpad:\n" + session.Scratchpad + "\n")
	}
	return cmp.Or(b.String(), "No task is in hand.")
}
