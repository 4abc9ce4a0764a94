package retrieval

import (
	"slices"
	"strings"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// IndexPart holds a user's [Index] in memory.
var IndexPart = &mind.Part[Index]{New: NewIndex, CatchUp: (*Index).catchUp, Bytes: (*Index).Bytes}

// loadChunk is how many messages are analysed together while an index loads.
const loadChunk = 4096

func (x *Index) catchUp(tx *sqldb.Tx, d journal.Delta) error {
	x.Remove(d.Keys...)
	gists, err := episodic.ChangedGists(tx, d)
	if err != nil {
		return err
	}
	var docs []Doc
	err = episodic.Changed(tx, d, func(e memory.Episode) {
		e.Metadata = nil
		if docs = append(docs, Doc{Episode: e, Layer: memory.LayerEpisodic, Gist: gists[e.Key]}); len(docs) == loadChunk {
			x.Put(docs...)
			docs = docs[:0]
		}
	})
	if x.Put(docs...); err != nil {
		return err
	}
	return x.putSummaries(tx, d)
}

// shownSources is how many of a summary's sources the index holds by id.
const shownSources = 5

// putSummaries adds the summaries in d to the keyword index, which holds their sources already.
func (x *Index) putSummaries(tx *sqldb.Tx, d journal.Delta) error {
	for _, key := range d.Keys {
		delete(x.summaries, key)
	}
	summaries, err := semantic.ChangedSummaries(tx, d)
	var docs []Doc
	for _, s := range summaries {
		if !s.Indexed() {
			continue
		}
		doc := Doc{Layer: memory.LayerSemantic, SourceKeys: s.Sources}
		doc.Key, doc.Ref, doc.ID, doc.Text, doc.Time, doc.Project, doc.Tags = s.Key, s.ID, s.ID, s.Text, s.Time, s.Project, s.Tags
		for _, key := range s.Sources[:min(len(s.Sources), shownSources)] {
			if source, found := x.Doc(key); found {
				doc.Sources = append(doc.Sources, source.ID)
			}
		}
		s.Centroid = nil
		docs, x.summaries[s.Key] = append(docs, doc), s
	}
	x.Put(docs...)
	return err
}

// WithSummaries extends a request's Standing to summaries, which keeps one from
// presenting as current what has been replaced since it was written.
func (x *Index) WithSummaries(ofMessage func(memory.Key) []Statement) func(memory.Key) []Statement {
	if ofMessage == nil || len(x.summaries) == 0 {
		return ofMessage
	}
	return func(key memory.Key) []Statement {
		if s, isSummary := x.summaries[key]; isSummary {
			return outdatedIn(s, ofMessage)
		}
		return ofMessage(key)
	}
}

// outdatedIn returns the replaced statements that a summary quotes. If a model
// wrote it from one, all of it is taken for outdated.
func outdatedIn(s semantic.Summary, standing func(memory.Key) []Statement) (outdated []Statement) {
	for _, q := range s.Quotes {
		for _, statement := range standing(q.Source) {
			if statement.Until.IsZero() || !statement.In(q.Text) {
				continue
			}
			if s.Inferred {
				statement.Text = s.Text
			}
			outdated = append(outdated, statement)
		}
	}
	return outdated
}

// Earlier returns the lines of a session's summaries. Given a query, it leaves
// out what that may not see and what is no longer true.
func Earlier(tx *sqldb.Tx, user int64, session string, a *Request) (lines []string, err error) {
	summaries, err := semantic.SessionSummaries(tx, user, session)
	for _, s := range summaries {
		if a != nil && !a.Query.Filter().Admits(s.Project, s.Tags, s.Time) {
			continue
		}
		var outdated []Statement
		if a != nil && a.Standing != nil {
			outdated = outdatedIn(s, a.Standing)
		}
		_, body, _ := strings.Cut(s.Text, "\n")
		for line := range strings.Lines(body) {
			line = strings.TrimSpace(line)
			if !slices.ContainsFunc(outdated, func(statement Statement) bool { return statement.In(line) }) {
				lines = append(lines, line)
			}
		}
	}
	return lines, err
}
