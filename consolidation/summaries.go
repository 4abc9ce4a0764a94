package consolidation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// SummaryMap returns a user's summaries, the latest first, each with its place on the map.
func SummaryMap(tx *sqldb.Tx, user journal.User, ledger *semantic.Ledger) (all []memory.Summary, err error) {
	summaries, err := semantic.Summaries(tx, user)
	if err != nil {
		return nil, err
	}
	summaries = slices.DeleteFunc(each.Map(summaries, ledger.Views().Showable), func(s semantic.Summary) bool { return s.Text == "" })
	slices.SortFunc(summaries, func(a, b semantic.Summary) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.ID, b.ID)) })
	centroids, facts := each.Map(summaries, func(s semantic.Summary) []int8 { return s.Centroid }), ledger.View("", time.Time{}, nil).Across(true)
	for i, position := range Positions(centroids) {
		shown, err := exportSummary(tx, user, summaries[i], facts)
		if err != nil {
			return nil, err
		}
		shown.X, shown.Y = position[0], position[1]
		all = append(all, shown)
	}
	return all, nil
}

// ShowSummary returns a summary without its place on the map.
func ShowSummary(tx *sqldb.Tx, user journal.User, ledger *semantic.Ledger, id string) (memory.Summary, error) {
	s, err := semantic.FindSummary(tx, user.ID, id)
	if err != nil {
		return memory.Summary{}, err
	}
	return exportSummary(tx, user, ledger.Views().Showable(s), ledger.View(s.Project, time.Time{}, nil))
}

func exportSummary(tx *sqldb.Tx, user journal.User, s semantic.Summary, facts *semantic.View) (memory.Summary, error) {
	sources, err := episodic.IDs(tx, user.ID, s.Sources)
	var quotes []string
	if s.Inferred {
		quotes = each.Map(s.Quotes, func(q semantic.Quote) string { return q.Text })
	}
	return memory.Summary{
		ID: s.ID, Title: s.Title, Text: s.Text, Inferred: s.Inferred, Quotes: quotes, Session: s.Session, Project: s.Project, Tags: s.Tags,
		Since: s.Since, Time: s.Time, Sources: sources, Outdated: facts.Outdated(s),
	}, err
}

// embedBatch is how many summaries are embedded together.
const embedBatch = 128

// embedDrafts gives a pass's summaries their vectors. If it cannot, a later pass does.
func (s *pass) embedDrafts(ctx context.Context) error {
	drafts := each.Where(s.plan.Summaries, func(d *Draft) bool { return d.Indexed() })
	if s.dryRun || s.Embedder == nil || s.Embedder.Model() != s.input.Model {
		return nil
	}
	for chunk := range slices.Chunk(drafts, embedBatch) {
		texts := each.Map(chunk, func(d *Draft) string { return d.Text })
		vectors, err := s.Embedder.Documents(ctx, texts)
		if err != nil {
			s.report.Warnings = append(s.report.Warnings, "the embedder failed, so new summaries are found by keyword until a later sleep")
			return ctx.Err()
		}
		for i, d := range chunk {
			d.Vector = vectors[i]
		}
	}
	return nil
}

// EmbedSummaries gives vectors to those of a user's summaries that have none.
func (c *Consolidator) EmbedSummaries(ctx context.Context, user journal.User) error {
	if c.Embedder == nil {
		return nil
	}
	var lacking []semantic.Summary
	err := c.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if user, err = journal.Get(tx, user.ID); err != nil {
			return err
		}
		model, err := sqldb.Setting(tx, sqldb.ModelSetting)
		if err == nil && model == c.Embedder.Model() {
			lacking, err = semantic.SummariesLackingVectors(tx, user.ID)
		}
		return err
	})
	for chunk := range slices.Chunk(lacking, embedBatch) {
		if err == nil {
			err = c.embedChunk(ctx, user, chunk)
		}
	}
	if errors.Is(err, memory.ErrNotFound) || errors.Is(err, errUserGone) || errors.Is(err, errStale) {
		return nil // erased meanwhile
	}
	return err
}

func (c *Consolidator) embedChunk(ctx context.Context, user journal.User, summaries []semantic.Summary) error {
	texts := each.Map(summaries, func(s semantic.Summary) string { return s.Text })
	vectors, err := c.Embedder.Documents(ctx, texts)
	if err != nil {
		return err
	}
	return c.writeUnlessErased(ctx, user, func(w *journal.Write) error {
		for i, s := range summaries {
			if err := semantic.SetPassages(w, s.Key, s.Encoding(vectors[i]).Passages); err != nil {
				return err
			}
		}
		return c.Encoder.ClaimModel(w.Tx)
	})
}
