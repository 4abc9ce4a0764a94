package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

// Redaction sets what is taken out of text before it is stored or sent. The zero
// value takes out secrets and card numbers.
type Redaction struct {
	// Off stores text as it was given, less what stands in <private> tags.
	Off bool
	// Patterns are RE2 regular expressions whose matches are taken out too.
	Patterns []string
}

func (r Redaction) redactor() (*redact.Redactor, error) {
	if r.Off && len(r.Patterns) > 0 {
		return nil, valid.Errorf("redact", "it is off, but patterns are given; switch it on, or drop them")
	}
	if r.Off {
		return nil, nil
	}
	redactor, err := redact.New(r.Patterns)
	if err != nil {
		return nil, valid.Errorf("redact-pattern", "%v", err)
	}
	return redactor, nil
}

// clean returns a valid message without our own pasted blocks and without
// secrets, which it counts. Its text is blank if it held nothing but blocks and private text.
func (e *Engine) clean(m memory.Message, redacted memory.Redacted) (memory.Message, error) {
	if m.Text = retrieval.StripBlocks(redact.WithoutPrivate(m.Text, redacted)); strings.TrimSpace(m.Text) == "" {
		return memory.Message{}, nil
	}
	m, err := e.redactor.Message(m, redacted)
	if err == nil && len(redacted) > 0 {
		err = Validate(m) // a marker can be longer than its secret
	}
	return m, err
}

// cleanQuery keeps a query's secrets from the embedder and from its trace, and a
// pasted block from steering it.
func (e *Engine) cleanQuery(q memory.Query, redacted memory.Redacted) (memory.Query, error) {
	q.Text = e.redactor.Text(cmp.Or(retrieval.StripBlocks(q.Text), q.Text), redacted)
	q.Tags = e.redactor.Texts(q.Tags, redacted)
	return q, cmp.Or(e.redactor.Name("session", q.Session), e.redactor.Name("project", q.Project))
}

func (e *Engine) cleanChange(c memory.SessionChange, redacted memory.Redacted) memory.SessionChange {
	for _, field := range []**string{&c.Goal, &c.Scratchpad} {
		if *field != nil {
			*field = new(e.redactor.Text(**field, redacted))
		}
	}
	c.Note = e.redactor.Text(c.Note, redacted)
	for _, list := range []*[]string{&c.Decisions, &c.Approvals, &c.Paths, &c.Constraints} {
		*list = e.redactor.Texts(*list, redacted)
	}
	c.Remove = e.redactor.Texts(c.Remove, nil)
	return c
}

// reported returns nil for an empty count, as a reply that went through JSON has.
func reported(redacted memory.Redacted) memory.Redacted {
	if len(redacted) == 0 {
		return nil
	}
	return redacted
}

// SwitchMemory switches a user's memory on or off. While it is off their messages
// are accepted and dropped, and nothing is recalled. What was stored before stays,
// to be listed, exported or forgotten, and forgetting it leaves the switch as it is.
func (e *Engine) SwitchMemory(ctx context.Context, s memory.Switch) (memory.Switch, error) {
	if err := e.mayWrite(s.User); err != nil {
		return s, err
	}
	if s.On == nil {
		return s, valid.Errorf("on", "it is missing; give true or false")
	}
	return s, e.db.Write(ctx, func(tx *sqldb.Tx) error { return journal.Switch(tx, e.access.Tenant, s.User, *s.On) })
}

// MemorySwitch reports whether a user's memory is on.
func (e *Engine) MemorySwitch(ctx context.Context, owner memory.Owner) (memory.Switch, error) {
	off, err := e.isOff(ctx, owner.User)
	return memory.Switch{User: owner.User, On: new(!off)}, err
}

func (e *Engine) isOff(ctx context.Context, name string) (bool, error) {
	if err := e.mayRead(name); err != nil {
		return false, err
	}
	return sqldb.Read(ctx, e.db, func(tx *sqldb.Tx) (bool, error) { return journal.SwitchedOff(tx, e.access.Tenant, name) })
}

// mayKeep refuses to store working memory for a user whose memory is off, or
// under a name that holds a secret.
func (e *Engine) mayKeep(ctx context.Context, ref memory.SessionRef) error {
	off, err := e.isOff(ctx, ref.User)
	if off {
		return memory.Errorf(memory.ErrConflict, "user", "their memory is switched off, so nothing was stored; switch it on first")
	}
	return cmp.Or(err, e.redactor.Name("user", ref.User), e.redactor.Name("session", ref.Session))
}

// skipOff counts the messages of a user whose memory is off.
func (in *intake) skipOff(n int) {
	in.receipt.Skipped += n
	in.receipt.Warnings = each.AppendNew(in.receipt.Warnings, "not stored: the user's memory is switched off")
}
