package retrieval

import (
	"context"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// IndexPart holds a user's [Index].
var IndexPart = &mind.Part[Index]{
	New: NewIndex, CatchUp: (*Index).catchUp, Bytes: (*Index).Bytes,
	File: "text", Table: func(x *Index) table.Stored { return &x.table }, Opened: (*Index).recount,
}

// shownSources is how many of a summary's sources the index holds by id.
const shownSources = 5

func (x *Index) catchUp(tx *sqldb.Tx, d journal.Delta) error {
	gists, err := episodic.ChangedGists(tx, d)
	if err != nil {
		return err
	}
	var records []table.Record[row]
	err = episodic.Changed(tx, d, func(e memory.Episode) {
		e.Metadata = nil
		records = append(records, (&entry{Doc: Doc{Episode: e, Gist: gists[e.Key]}}).record())
	})
	if err != nil {
		return err
	}
	summaries, err := semantic.ChangedSummaries(tx, d)
	if err != nil {
		return err
	}
	for _, s := range summaries {
		if !s.Indexed() {
			continue
		}
		e := entry{Doc: Doc{Layer: memory.LayerSemantic, SourceKeys: s.Sources}, quotes: s.Quotes, inferred: s.Inferred}
		e.Key, e.Ref, e.ID, e.Text, e.Time, e.Project, e.Tags = s.Key, s.ID, s.ID, s.Text, s.Time, s.Project, s.Tags
		if e.Sources, err = episodic.IDs(tx, d.User.ID, s.Sources[:min(len(s.Sources), shownSources)]); err != nil {
			return err
		}
		records = append(records, e.record())
	}
	x.put(d.Keys, records)
	return nil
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
	messages = make([]memory.Episode, 0, index.Len())
	for key := range user.LastKey {
		if doc, found := index.Doc(key + 1); found && doc.Layer != memory.LayerSemantic {
			messages = append(messages, doc.Episode)
		}
	}
	return messages, nil
}
