package outbox

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/servers"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A State says whether an index is there.
type State int

// The states.
const (
	Present State = iota
	// Absent is an index that was never made, or was lost.
	Absent
	// Unneeded is an index that cannot be made yet, since the record has nothing for it.
	Unneeded
)

// A Server is what every sink can do.
type Server interface {
	State(ctx context.Context) (State, error)
	// Drop removes all of a user.
	Drop(ctx context.Context, user int64) error
}

// An Index is a server whose content comes from the record. A call that finds
// the index gone returns [memory.ErrNotFound].
type Index interface {
	Server
	Create(ctx context.Context) error
	Destroy(ctx context.Context) error
	// Read gathers these changes from the record. send then hands them to the server.
	Read(tx *sqldb.Tx, deltas []journal.Delta) (send func(context.Context) error, err error)
	// Held calls fn for each item in the server, and Recorded for each that it should hold of a user.
	Held(ctx context.Context, fn func(user int64, item string)) error
	Recorded(tx *sqldb.Tx, user journal.User, fn func(item string)) error
}

// A Feeder keeps one server in step with the record. It is safe for concurrent use.
type Feeder struct {
	Sink Sink
	Link *servers.Link

	db     *sqldb.DB
	server Server
	index  Index // nil for [Working]
	// present is what the last look at the index found.
	present atomic.Bool

	mu      sync.Mutex
	failure error // of the last sweep
}

// NewFeeder returns a feeder whose quick calls end within timeout. server must
// be an [Index] unless sink is [Working].
func NewFeeder(db *sqldb.DB, sink Sink, server Server, timeout time.Duration) *Feeder {
	f := &Feeder{Sink: sink, db: db, server: server}
	f.index, _ = server.(Index)
	f.Link = servers.NewLink(string(sink), timeout, func(ctx context.Context) error {
		_, err := f.look(ctx)
		return err
	})
	return f
}

func (f *Feeder) look(ctx context.Context) (State, error) {
	state, err := f.server.State(ctx)
	f.present.Store(err == nil && state == Present)
	return state, err
}

// Present reports whether the index is there to be asked.
func (f *Feeder) Present(ctx context.Context) (bool, error) {
	if err := f.Link.Resting(); err != nil || f.present.Load() {
		return err == nil, err
	}
	err := f.Link.Check(ctx)
	return f.present.Load(), err
}

// Check returns what is wrong with the server or with delivery to it.
func (f *Feeder) Check(ctx context.Context) error {
	if err := f.Link.Check(ctx); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

// Prepare makes an index that is absent. All of the record is then due again,
// so a server that has lost its data fills by itself.
func (f *Feeder) Prepare(ctx context.Context) error {
	if present, err := f.Present(ctx); present || err != nil {
		return err
	}
	return f.exclusively(ctx, func(ctx context.Context) error {
		if state, err := f.look(ctx); err != nil || state != Absent {
			return err
		}
		if err := f.Sink.Rewind(ctx, f.db); err != nil {
			return err
		}
		if err := f.index.Create(ctx); err != nil {
			return err
		}
		_, err := f.look(ctx)
		return err
	})
}

// Empty removes the index, and makes all of the record due again.
func (f *Feeder) Empty(ctx context.Context) error {
	if err := f.Link.Check(ctx); errors.Is(err, memory.ErrUnavailable) {
		return err
	}
	return f.exclusively(ctx, func(ctx context.Context) error {
		// Rewinding first keeps queries from trusting a half-removed index.
		if err := f.Sink.Rewind(ctx, f.db); err != nil {
			return err
		}
		f.present.Store(false)
		return f.index.Destroy(ctx)
	})
}

// pollTime is how often a lock that another holds is tried again.
const pollTime = 10 * time.Millisecond

// exclusively runs fn while no other process makes or removes the index.
func (f *Feeder) exclusively(ctx context.Context, fn func(context.Context) error) error {
	return f.Link.Long(ctx, func(ctx context.Context) error {
		for {
			unlock, err := f.db.TryLock(ctx, fmt.Sprintf("outbox %s", f.Sink))
			if unlock != nil {
				defer unlock()
				return fn(ctx)
			}
			if err == nil {
				err = background.Pause(ctx, pollTime)
			}
			if err != nil {
				return err
			}
		}
	})
}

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
