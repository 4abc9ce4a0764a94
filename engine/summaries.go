package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Summaries returns a user's summaries, the latest first.
func (e *Engine) Summaries(ctx context.Context, owner memory.Owner) (memory.Page[memory.Summary], error) {
	page := pageOf[memory.Summary](nil)
	err := e.read(ctx, owner.User, func(tx *sqldb.Tx, user journal.User) error {
		summaries, err := semantic.Summaries(tx, user)
		if err != nil {
			return err
		}
		summaries = slices.DeleteFunc(summaries, func(s semantic.Summary) bool { return s.Text == "" })
		slices.SortFunc(summaries, func(a, b semantic.Summary) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.ID, b.ID)) })
		centroids := make([][]int8, len(summaries))
		for i, s := range summaries {
			centroids[i] = s.Centroid
		}
		for i, position := range consolidation.Positions(centroids) {
			shown, err := showSummary(tx, user, summaries[i])
			if err != nil {
				return err
			}
			shown.X, shown.Y = position[0], position[1]
			page.Items = append(page.Items, shown)
		}
		return nil
	})
	return page, err
}

// Summary returns one summary, without its place on the map.
func (e *Engine) Summary(ctx context.Context, item memory.Item) (shown memory.Summary, err error) {
	if err := checkName("id", item.ID, true); err != nil {
		return shown, err
	}
	err = e.read(ctx, item.User, func(tx *sqldb.Tx, user journal.User) error {
		s, err := semantic.FindSummary(tx, user.ID, item.ID)
		if err == nil {
			shown, err = showSummary(tx, user, s)
		}
		return err
	})
	return shown, named(err, "summary", item.ID)
}

func showSummary(tx *sqldb.Tx, user journal.User, s semantic.Summary) (memory.Summary, error) {
	sources, err := episodic.IDs(tx, user.ID, s.Sources)
	return memory.Summary{
		ID: s.ID, Title: s.Title, Text: s.Text, Inferred: s.Inferred, Session: s.Session, Project: s.Project, Tags: s.Tags,
		Since: s.Since, Time: s.Time, Sources: sources,
	}, err
}

// eraseSummary leaves the summary's sources as they are.
func eraseSummary(w *journal.Write, id string) (bool, []memory.Key, error) {
	found, err := semantic.EraseSummary(w, id)
	return found, nil, err
}

// embedDrafts gives a pass's summaries their vectors. If it cannot, a later pass does.
func (e *Engine) embedDrafts(ctx context.Context, s *sleeping) error {
	drafts := slices.DeleteFunc(slices.Clone(s.plan.Summaries), func(d *consolidation.Draft) bool { return !d.Indexed() })
	if s.dryRun || e.embedder == nil || e.embedder.Model() != s.input.Model {
		return nil
	}
	for chunk := range slices.Chunk(drafts, encoder.BatchSize) {
		texts := make([]string, len(chunk))
		for i, d := range chunk {
			texts[i] = d.Text
		}
		vectors, err := e.embedder.Documents(ctx, texts)
		if err != nil {
			s.warn("the embedder failed, so new summaries are found by keyword until a later sleep")
			return ctx.Err()
		}
		for i, d := range chunk {
			d.Vector = vectors[i]
		}
	}
	return nil
}

// embedSummaries gives vectors to those of a user's summaries that have none.
func (e *Engine) embedSummaries(ctx context.Context, user journal.User) error {
	if e.embedder == nil {
		return nil
	}
	var lacking []semantic.Summary
	err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if user, err = journal.Get(tx, user.ID); err != nil {
			return err
		}
		model, err := sqldb.Setting(tx, modelSetting)
		if err == nil && model == e.embedder.Model() {
			lacking, err = semantic.SummariesLackingVectors(tx, user.ID)
		}
		return err
	})
	for chunk := range slices.Chunk(lacking, encoder.BatchSize) {
		if err == nil {
			err = e.embedChunk(ctx, user, chunk)
		}
	}
	if errors.Is(err, memory.ErrNotFound) || errors.Is(err, errUserGone) || errors.Is(err, errStale) {
		return nil // erased meanwhile
	}
	return err
}

func (e *Engine) embedChunk(ctx context.Context, user journal.User, summaries []semantic.Summary) error {
	texts := make([]string, len(summaries))
	for i, s := range summaries {
		texts[i] = s.Text
	}
	vectors, err := e.embedder.Documents(ctx, texts)
	if err != nil {
		return err
	}
	return e.writePass(ctx, &sleeping{user: user}, func(w *journal.Write) error {
		for i, s := range summaries {
			if err := semantic.SetPassages(w, s.Key, s.Encoding(vectors[i]).Passages); err != nil {
				return err
			}
		}
		return e.claimModel(w.Tx)
	})
}
