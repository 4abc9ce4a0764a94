package encoder

import (
	"cmp"
	"context"
	"errors"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/webhook"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
)

// derived is what a batch of one user's messages means to each layer.
type derived struct {
	keys   []memory.Key
	facts  *semantic.FactPlan
	ledger semantic.LedgerCopy // if receivers may have to hear of a replaced fact
	edges  []graphmem.Source
	scores []consolidation.Score // by place in keys
	steps  []procedural.Note
}

// derive runs outside the write transaction, which it would hold for too long.
func (e *Encoder) derive(ctx context.Context, user journal.User, batch []message, opinions *claims.Opinions) (d derived, err error) {
	said := make([]semantic.Claimed, len(batch))
	for i, m := range batch {
		// An edge or a step cannot be marked as inferred, so those come from the local reading alone.
		local, overlaid := claims.Of(m.turn(), m.reading), m.overlaid()
		if said[i] = (semantic.Claimed{Episode: m.Episode, Claims: local}); len(m.findings) > 0 {
			said[i].Claims = claims.Of(m.turn(), overlaid)
		}
		d.keys = append(d.keys, m.Key)
		d.edges = append(d.edges, graphmem.SourceOf(m.Episode, m.reading, local))
		d.scores = append(d.scores, consolidation.ScoreReading(m.Message, overlaid))
		if note, ok := procedural.NoteOf(m.Episode, m.reading); ok {
			d.steps = append(d.steps, note)
		}
	}
	if d.facts, err = e.link(ctx, user, said, opinions); err == nil && len(e.Receivers) > 0 && d.facts.MayReplace() {
		d.ledger, err = semantic.CopyLedger(ctx, e.Minds, user)
	}
	return d, err
}

func (e *Encoder) link(ctx context.Context, user journal.User, said []semantic.Claimed, opinions *claims.Opinions) (*semantic.FactPlan, error) {
	m, err := e.Minds.Hold(ctx, user, semantic.LinkerPart)
	if err != nil {
		return nil, err
	}
	defer m.Release()
	return sqldb.Read(ctx, e.DB, func(tx *sqldb.Tx) (*semantic.FactPlan, error) {
		return semantic.LinkerPart.Of(m).Link(tx, said, opinions)
	})
}

// saveDerived returns errStale if the user's facts have changed since d was derived.
// Receivers hear of the facts that it replaces only if that is news.
func (e *Encoder) saveDerived(w *journal.Write, d derived, news bool) error {
	if err := e.saveFacts(w, d, news); err != nil {
		return err
	}
	for i, key := range d.keys {
		if err := graphmem.Save(w, d.edges[i]); err != nil {
			return err
		}
		if err := consolidation.SaveScore(w, key, d.scores[i]); err != nil {
			return err
		}
	}
	return procedural.Save(w, d.keys, d.steps, func(key memory.Key) (string, error) {
		episodes, err := episodic.Get(w.Tx, w.User, key)
		if len(episodes) == 0 {
			return "", err
		}
		return episodes[0].Text, err
	})
}

func (e *Encoder) saveFacts(w *journal.Write, d derived, news bool) error {
	err := d.facts.Save(w)
	if errors.Is(err, semantic.ErrStalePlan) {
		return errStale
	}
	if err != nil || !news || len(e.Receivers) == 0 {
		return err
	}
	replacements, err := d.facts.Replacements(w, &d.ledger)
	return cmp.Or(each.Try(replacements, func(r semantic.Replacement) error { return e.TellReplaced(w, r) }), err)
}

// TellReplaced queues the webhooks for a fact that w replaces.
func (e *Encoder) TellReplaced(w *journal.Write, r semantic.Replacement) error {
	return webhook.Emit(w, e.Receivers, "fact.replaced", map[string]any{"id": r.ID, "replaced_by": r.By}, e.Clock())
}
