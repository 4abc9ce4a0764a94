package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// One step sends up to about stepKeys changes, of up to stepUsers users.
const (
	stepUsers = 64
	stepKeys  = 512
)

// Deliver returns once the server has all that these users, erased or not, had
// written when it was called. After a failure it returns those who are behind.
func (f *Feeder) Deliver(ctx context.Context, users ...int64) (behind []int64, err error) {
	// Waiting for another process's delivery is not worth more than this.
	patience := 5 * f.Link.Timeout
	goals := map[int64]int64{}
	for progress := time.Now(); ; {
		if behind, err = f.behind(ctx, users, goals); err != nil {
			return users, err
		}
		if users = behind; len(users) == 0 {
			return nil, nil
		}
		done, err := f.step(ctx, users[:min(len(users), stepUsers)])
		switch {
		case err != nil:
			return users, err
		case done.users > 0:
			progress = time.Now()
		case time.Since(progress) > patience:
			return users, fmt.Errorf("the %s server is %w: another process is still sending it these changes", f.Sink, memory.ErrUnavailable)
		default:
			if err := background.Pause(ctx, pollTime); err != nil {
				return users, err
			}
		}
	}
}

// behind returns the users whose cursors are short of their goals. A user who
// has no goal yet gets their present sequence number.
func (f *Feeder) behind(ctx context.Context, users []int64, goals map[int64]int64) (behind []int64, err error) {
	err = f.db.Read(ctx, func(tx *sqldb.Tx) error {
		for _, id := range users {
			user, exists, err := find(tx, id)
			if _, ok := goals[id]; !ok {
				goals[id] = user.Seq
			}
			owes := f.Sink.Cursor(user) < goals[id]
			if err == nil && !exists {
				owes, err = f.Sink.hasTombstone(tx, id)
			}
			if err != nil {
				return err
			}
			if owes {
				behind = append(behind, id)
			}
		}
		return nil
	})
	return behind, err
}

// Sweep delivers for every user who is behind, passing over those whom another
// process has in hand. It begins no step once more returns false.
func (f *Feeder) Sweep(ctx context.Context, more func() bool) (err error) {
	var refused error // by a server that is up; the other users go on
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.failure, err = refused, cmp.Or(err, refused)
	}()
	for after := int64(0); more(); {
		users, err := f.owing(ctx, after)
		if err != nil || len(users) == 0 {
			return err
		}
		done, err := f.step(ctx, users)
		if errors.Is(err, memory.ErrUnavailable) || ctx.Err() != nil {
			return err
		}
		if err != nil {
			for _, user := range users {
				_, err := f.step(ctx, []int64{user})
				refused = cmp.Or(refused, err)
			}
		}
		if !done.full || err != nil {
			after = users[len(users)-1]
		}
	}
	return nil
}

// Drain is a [Feeder.Sweep] that also waits for what other processes have in
// hand. It calls report between steps.
func (f *Feeder) Drain(ctx context.Context, report func()) error {
	if err := f.Sweep(ctx, func() bool { report(); return true }); err != nil {
		return err
	}
	for after := int64(0); ; {
		users, err := f.owing(ctx, after)
		if err == nil {
			_, err = f.Deliver(ctx, users...)
		}
		if err != nil || len(users) == 0 {
			return err
		}
		report()
		after = users[len(users)-1]
	}
}

func (f *Feeder) owing(ctx context.Context, after int64) ([]int64, error) {
	return sqldb.Read(ctx, f.db, func(tx *sqldb.Tx) ([]int64, error) { return f.Sink.owing(tx, after, stepUsers) })
}

// A stride is what one step did.
type stride struct {
	users int
	// full says that there was more than one step takes.
	full bool
}

// step sends the next changes of those users whom no one else has in hand.
func (f *Feeder) step(ctx context.Context, users []int64) (stride, error) {
	done, err := f.stepOnce(ctx, users)
	if errors.Is(err, memory.ErrNotFound) {
		f.present.Store(false)
		return f.stepOnce(ctx, users)
	}
	return done, err
}

func (f *Feeder) stepOnce(ctx context.Context, users []int64) (stride, error) {
	if err := f.Prepare(ctx); err != nil {
		return stride{}, err
	}
	// The lock keeps an older state from reaching the server after a newer one.
	locks := map[int64]func(){}
	defer func() {
		for _, unlock := range locks {
			unlock()
		}
	}()
	for _, user := range users {
		unlock, err := f.db.TryLock(ctx, fmt.Sprintf("outbox %s %d", f.Sink, user))
		if err != nil {
			return stride{}, err
		}
		if unlock != nil {
			locks[user] = unlock
		}
	}
	var p parcel
	err := f.db.Read(ctx, func(tx *sqldb.Tx) error { return f.pack(tx, slices.Sorted(maps.Keys(locks)), &p) })
	done := stride{users: len(p.deltas) + len(p.erased), full: p.keys >= stepKeys}
	if err != nil || done.users == 0 {
		return done, err
	}
	if err := f.Link.Long(ctx, func(ctx context.Context) error { return f.send(ctx, p) }); err != nil {
		return done, err
	}
	return done, f.db.Write(ctx, func(tx *sqldb.Tx) error { return f.acknowledge(tx, p) })
}

// A parcel is what one step sends.
type parcel struct {
	deltas []journal.Delta
	keys   int
	send   func(context.Context) error // nil if no key has changed
	erased []int64
}

func (f *Feeder) pack(tx *sqldb.Tx, users []int64, p *parcel) (err error) {
	var changed []journal.Delta
	for _, id := range users {
		user, exists, err := find(tx, id)
		switch {
		case err != nil:
			return err
		case !exists:
			p.erased = append(p.erased, id)
		case f.Sink.Cursor(user) < user.Seq && p.keys < stepKeys:
			d, err := f.Sink.Lag(tx, user, stepKeys)
			if err != nil {
				return err
			}
			if p.deltas, p.keys = append(p.deltas, d), p.keys+len(d.Keys); len(d.Keys) > 0 {
				changed = append(changed, d)
			}
		}
	}
	if len(changed) > 0 {
		p.send, err = f.index.Read(tx, changed)
	}
	return err
}

func (f *Feeder) send(ctx context.Context, p parcel) error {
	err := each.Try(p.erased, func(user int64) error { return f.server.Drop(ctx, user) })
	if err != nil || p.send == nil {
		return err
	}
	return p.send(ctx)
}

func (f *Feeder) acknowledge(tx *sqldb.Tx, p parcel) error {
	slices.SortFunc(p.deltas, func(a, b journal.Delta) int { return journal.LockOrder(a.User, b.User) })
	return cmp.Or(
		each.Try(p.deltas, func(d journal.Delta) error { return f.Sink.advance(tx, d) }),
		each.Try(p.erased, func(user int64) error {
			return tx.Exec(`DELETE FROM tombstones WHERE sink = ? AND erased = ?`, string(f.Sink), user)
		}),
	)
}
