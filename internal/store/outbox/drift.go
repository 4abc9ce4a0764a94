package outbox

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
)

// Drift is how a server differs from what it has been sent.
type Drift struct {
	// Users are those of whom it holds too much, too little or something else.
	Users []journal.User
	// Strangers counts the users whom it holds and the record does not know.
	Strangers int
}

// Drift reads the whole index and compares it with the record. It passes over
// users who are behind or who write meanwhile, since they differ with reason.
func (f *Feeder) Drift(ctx context.Context) (drift Drift, err error) {
	var before map[int64]journal.User
	var buried []int64
	err = f.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		buried, err = sqldb.Column[int64](tx, `SELECT erased FROM tombstones WHERE sink = ?`, string(f.Sink))
		if err == nil {
			before, err = journal.All(tx)
		}
		return err
	})
	if err != nil {
		return drift, err
	}
	// A sum of hashes stands for a set, in whatever order it is read.
	seed, held := maphash.MakeSeed(), map[int64]uint64{}
	err = f.Link.Long(ctx, func(ctx context.Context) error {
		return f.index.Held(ctx, func(user int64, item string) { held[user] += maphash.String(seed, item) })
	})
	if err != nil {
		return drift, err
	}
	for _, id := range slices.Sorted(maps.Keys(before)) {
		err := f.db.Read(ctx, func(tx *sqldb.Tx) error {
			user, exists, err := find(tx, id)
			if !exists || user.Seq != before[id].Seq || min(f.Sink.Cursor(before[id]), f.Sink.Cursor(user)) < user.Seq {
				return err
			}
			var recorded uint64
			err = f.index.Recorded(tx, user, func(item string) { recorded += maphash.String(seed, item) })
			if recorded != held[id] {
				drift.Users = append(drift.Users, user)
			}
			return err
		})
		if err != nil {
			return drift, err
		}
		delete(held, id)
	}
	for _, id := range buried {
		delete(held, id)
	}
	drift.Strangers, err = f.countStrangers(ctx, held)
	return drift, err
}

func (f *Feeder) countStrangers(ctx context.Context, held map[int64]uint64) (n int, err error) {
	err = f.db.Read(ctx, func(tx *sqldb.Tx) error {
		for id := range held {
			_, known, err := find(tx, id)
			if err == nil && !known {
				known, err = f.Sink.hasTombstone(tx, id)
			}
			if err != nil {
				return err
			}
			if !known {
				n++
			}
		}
		return nil
	})
	return n, err
}
