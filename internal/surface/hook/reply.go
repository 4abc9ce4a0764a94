package hook

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

const (
	// maxQueryBytes is how much of a long prompt is searched for.
	maxQueryBytes = 8 << 10
	// openingFacts is how many of a project's latest facts a session starts with.
	openingFacts = 8
)

// WriteBlock writes the reply that adds a block to the agent's context.
func (e Event) WriteBlock(w io.Writer, block string) error {
	if block == "" {
		return nil
	}
	return wire.NewEncoder(w).Encode(map[string]any{"hookSpecificOutput": map[string]string{"hookEventName": cmp.Or(e.Native, e.Name), "additionalContext": block}})
}

// Recall returns the block for an event, if it has one. Call it before
// [Handler.Store], so that a prompt does not recall itself.
func (h Handler) Recall(ctx context.Context, event Event) (block string, err error) {
	if h, err = h.at(ctx, event, false); err != nil {
		return "", err
	}
	q := memory.Query{User: h.User, Project: h.Project, MaxChars: h.MaxChars}
	switch event.Name {
	case sessionStart:
		err = h.askForOpening(ctx, event, &q)
	case promptSubmit:
		// The agent has the session's last turns already, so the query does not name it.
		prompt := importer.Turn(memory.Message{}, memory.RoleUser, event.Prompt)
		q.Text = importer.Split(prompt, maxQueryBytes)[0].Text
	}
	if err != nil || q.Text == "" {
		return "", err
	}
	answer, err := h.Engine.Query(ctx, q)
	return answer.Prompt, err
}

// askForOpening asks, for want of a prompt, for the profile, the project's latest
// facts and where the work was left off.
func (h Handler) askForOpening(ctx context.Context, event Event, q *memory.Query) error {
	q.Profile, q.Fill = true, true // the text is no request, so it cannot say how much memory is needed
	facts, err := each.Page(func(paging memory.Paging) (memory.Page[memory.Fact], error) {
		return h.Engine.Facts(ctx, memory.FactQuery{User: h.User, Project: q.Project, Paging: paging})
	})
	if err != nil {
		return err
	}
	facts = slices.DeleteFunc(facts, func(f memory.Fact) bool { return f.Kind == memory.FactRule })
	isLocal := func(f memory.Fact) int { return min(1, len(f.Project)) }
	slices.SortStableFunc(facts, func(a, b memory.Fact) int { return isLocal(a) - isLocal(b) })
	texts := each.Map(facts[max(0, len(facts)-openingFacts):], func(f memory.Fact) string { return f.Text })
	q.Text, q.Session = cmp.Or(strings.Join(texts, "\n"), q.Project, "preferences"), event.Session
	if event.Source != "" && event.Source != "startup" || q.Project == "" {
		return nil
	}
	latest, err := h.Engine.List(ctx, memory.Listing{User: h.User, Project: q.Project, Newest: true, Paging: memory.Paging{Limit: 1}})
	if len(latest.Items) > 0 {
		q.Session = latest.Items[0].Session
	}
	return err
}
