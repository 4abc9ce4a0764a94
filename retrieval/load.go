package retrieval

import (
	"context"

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

// CountHolders gives each stem the number of a user's indexed memories that hold it, and returns the number of all.
func (r *Retriever) CountHolders(ctx context.Context, user journal.User, byStem map[string]int) (indexed int, err error) {
	m, err := r.Minds.Hold(ctx, user, IndexPart)
	if err != nil {
		return 0, err
	}
	defer m.Release()
	for stem := range byStem {
		byStem[stem] = IndexPart.Of(m).frequency(stem)
	}
	return IndexPart.Of(m).Len(), nil
}

// Messages returns the messages in a user's index.
func (r *Retriever) Messages(ctx context.Context, user journal.User) (messages []memory.Episode, err error) {
	m, err := r.Minds.Hold(ctx, user, IndexPart)
	if err != nil {
		return nil, err
	}
	defer m.Release()
	index := IndexPart.Of(m)
	for key := range user.LastKey {
		if doc, found := index.Doc(key + 1); found && doc.Layer != memory.LayerSemantic {
			messages = append(messages, doc.Episode)
		}
	}
	return messages, nil
}
