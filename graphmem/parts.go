package graphmem

import (
	"cmp"
	"context"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
)

// The indexes that are held in memory for a user.
var (
	IndexPart        = &mind.Part[Index]{CatchUp: (*Index).catchUp, Bytes: (*Index).Bytes}
	AssociationsPart = &mind.Part[Associations]{
		New:     func() *Associations { return &Associations{} },
		CatchUp: (*Associations).CatchUp,
		Bytes:   func(a *Associations) int { return 64 * len(*a) },
	}
)

func (x *Index) catchUp(tx *sqldb.Tx, d journal.Delta) error {
	var sources []Source
	if err := Changed(tx, d, func(s Source) { sources = append(sources, s) }); err != nil {
		return err
	}
	ctx := context.Background() // an Index never waits
	return cmp.Or(x.Delete(ctx, d.Keys...), x.Put(ctx, sources...))
}
