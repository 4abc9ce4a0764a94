package proxy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jellydator/ttlcache/v3"

	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/memory"
)

// maxQueryBytes is how much of a long prompt is searched for.
const maxQueryBytes = 8 << 10

// withBlock returns the body to forward. If memory fails or is slow, that is the call's own.
func (p *Proxy) withBlock(ctx context.Context, c *call) (string, report) {
	at := c.promptBefore(len(c.turns))
	if at < 0 {
		return c.body, report{state: empty}
	}
	ctx, cancel := context.WithTimeout(ctx, p.cfg.Timeout)
	defer cancel()
	var answer memory.Answer
	var err error
	// The query outlasts the call's patience, so that what it loads is there for the next.
	recalled := make(chan error, 1)
	p.jobs.start(c.owner(), false, func(ctx context.Context) (err error) {
		answer, err = p.recall(ctx, c, at)
		return err
	}, func(err error) { recalled <- err })
	select {
	case err = <-recalled:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return c.body, p.failure(err)
	}
	if slices.Contains(answer.Degraded, "memory_off") || slices.Contains(answer.Degraded, "project_excluded") {
		return c.body, report{state: off}
	}
	body, err := c.insert(c, c.turns[at], answer.Prompt)
	if err != nil {
		return c.body, p.failure(err)
	}
	p.blocks.Set(c.turnKey(at), answer, ttlcache.DefaultTTL)
	r := report{state: empty}
	if answer.Prompt != "" {
		r.state = added
	}
	if len(answer.Degraded) > 0 {
		r.warnings = []string{"degraded: " + strings.Join(answer.Degraded, ", ")}
	}
	return body, r
}

func (p *Proxy) failure(err error) report {
	if !errors.Is(err, context.Canceled) {
		p.cfg.Logger.Warn("a call went to the provider without memory", "error", err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return report{timedOut, []string{"memory gave no answer in " + p.cfg.Timeout.String() + "; check /healthz, or raise REMRAG_PROXY_TIMEOUT"}}
	}
	return report{failed, []string{httpapi.ProblemOf(err).Detail}}
}

// turnKey names the turn that began with the prompt at this index.
func (c *call) turnKey(at int) string {
	return c.key(strings.Join(digests(c.turns[max(0, at-1):at+1]), ""))
}

// recall returns the block for the prompt at this index. While the model calls
// tools it stays as it was, since a change would void the cache of all that follows.
func (p *Proxy) recall(ctx context.Context, c *call, at int) (memory.Answer, error) {
	if earlier := p.blocks.Get(c.turnKey(at)); earlier != nil && at < len(c.turns)-1 {
		if holds, err := c.stillHolds(ctx, earlier.Value()); holds || err != nil {
			return earlier.Value(), err
		}
	}
	// A picture alone still gets the user's rules.
	text := cmp.Or(importer.Split(memory.Message{Text: c.turns[at].words()}, maxQueryBytes)[0].Text, "…")
	q := memory.Query{User: c.user, Project: c.project, Session: c.session, Text: strings.ToValidUTF8(text, "\uFFFD")}
	if c.follows != "" || c.kept != "" || slices.ContainsFunc(c.turns[:at], turn.isAssistant) {
		q.Session, q.Ongoing = "", c.session // the model has the last turns already
	}
	return c.engine.Query(ctx, q)
}

// stillHolds reports whether the user's memory is on, and nothing that an answer quotes has been erased.
func (c *call) stillHolds(ctx context.Context, answer memory.Answer) (bool, error) {
	if state, err := c.engine.MemorySwitch(ctx, memory.Owner{User: c.user}); err != nil || !*state.On {
		return false, err
	}
	for _, item := range answer.Evidence {
		for _, id := range item.Sources {
			if _, found, err := c.find(ctx, id); !found {
				return false, err
			}
		}
	}
	return true, nil
}

func (c *call) find(ctx context.Context, id string) (stored memory.Episode, found bool, err error) {
	stored, err = c.engine.Message(ctx, memory.Item{User: c.user, ID: id})
	if errors.Is(err, memory.ErrNotFound) {
		return stored, false, nil
	}
	return stored, err == nil, err
}
