package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// maxBufferedTraces bounds the traces that wait in memory. Past it new ones are dropped.
const maxBufferedTraces = 4096

// A traceBuffer holds traces until they are saved, so that a query never waits for the write lock.
type traceBuffer struct {
	mu      sync.Mutex
	byUser  map[int64][]bufferedTrace
	count   int
	flushMu sync.Mutex
}

type bufferedTrace struct {
	memory.Trace
	// user is as the query found them. If their count of erasures has moved, the trace may quote what was erased.
	user journal.User
}

func (e *Engine) recordTrace(a *asking, trace memory.Trace, answer memory.Answer) {
	if e.cfg.MaxTraces < 0 || a.user.ID == 0 {
		return
	}
	trace.ID, trace.Time, trace.Degraded = answer.TraceID, e.now(), answer.Degraded
	maps.Copy(a.timings, trace.Timings)
	trace.Timings = a.timings

	b := &e.traces
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byUser == nil {
		b.byUser = map[int64][]bufferedTrace{}
	}
	held := b.byUser[a.user.ID]
	if len(held) == e.cfg.MaxTraces {
		held, b.count = held[1:], b.count-1
	}
	if b.count < maxBufferedTraces {
		b.byUser[a.user.ID], b.count = append(held, bufferedTrace{trace, a.user}), b.count+1
	}
}

func (e *Engine) flushTraces(ctx context.Context) error {
	b := &e.traces
	b.flushMu.Lock()
	defer b.flushMu.Unlock()
	b.mu.Lock()
	byUser := b.byUser
	b.byUser, b.count = nil, 0
	b.mu.Unlock()
	served, recalls := e.warrants.take(), e.recalls.take()
	users := map[int64]journal.User{}
	for id, traces := range byUser {
		users[id] = traces[0].user
	}
	if err := e.addUsers(ctx, users, slices.Collect(maps.Keys(served))); err != nil {
		return err
	}
	recallsOf := map[int64]recalled{}
	for message, at := range recalls {
		if recallsOf[message.User] == nil {
			recallsOf[message.User] = recalled{}
		}
		recallsOf[message.User][message] = at
	}
	// A few users at a time, since their writers wait meanwhile.
	for chunk := range slices.Chunk(slices.SortedFunc(maps.Values(users), journal.LockOrder), 32) {
		err := e.writeBuffered(ctx, func(tx *sqldb.Tx) error {
			for _, user := range chunk {
				// saveTraces comes first, since it locks the user against an erasure.
				err := cmp.Or(e.saveTraces(tx, user.ID, byUser[user.ID]), served.save(tx, user.ID), recallsOf[user.ID].save(tx))
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addUsers looks up those of ids that users lacks, and passes over any who are gone.
func (e *Engine) addUsers(ctx context.Context, users map[int64]journal.User, ids []int64) error {
	if ids = slices.DeleteFunc(ids, func(id int64) bool { return users[id].ID != 0 }); len(ids) == 0 {
		return nil
	}
	return e.db.Read(context.WithoutCancel(ctx), func(tx *sqldb.Tx) error {
		for _, id := range ids {
			if user, err := journal.Get(tx, id); err == nil {
				users[id] = user
			} else if !errors.Is(err, memory.ErrNotFound) {
				return err
			}
		}
		return nil
	})
}

// writeBuffered outlasts ctx: Close cancels the workers, and what one has taken must still be saved.
func (e *Engine) writeBuffered(ctx context.Context, fn func(*sqldb.Tx) error) error {
	wait := closeWait
	if !e.db.Embedded() {
		wait *= 5 // it queues for a connection with every request
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait)
	defer cancel()
	return e.db.Write(ctx, fn)
}

func (e *Engine) saveTraces(tx *sqldb.Tx, user int64, traces []bufferedTrace) error {
	// The update locks the user's row against a concurrent erasure.
	erasures, err := sqldb.Column[int64](tx, `UPDATE users SET erasures = erasures WHERE id = ? RETURNING erasures`, user)
	if err != nil || len(erasures) == 0 || len(traces) == 0 {
		return err
	}
	var n int64
	if err := tx.Row(`SELECT COALESCE(MAX(n), 0) FROM traces WHERE user_id = ?`, user).Scan(&n); err != nil {
		return err
	}
	for _, trace := range traces {
		if trace.user.Erasures != erasures[0] {
			continue
		}
		body, err := sqldb.ToJSON(trace.Trace)
		if err != nil {
			return err
		}
		n++
		if err := tx.Exec(`INSERT INTO traces (user_id, n, id, body) VALUES (?, ?, ?, ?)`, user, n, trace.ID, body); err != nil {
			return err
		}
	}
	return tx.Exec(`DELETE FROM traces WHERE user_id = ? AND n <= ?`, user, n-int64(e.cfg.MaxTraces))
}

// dropTraces deletes all of a user's traces, since any may quote what is being erased.
func dropTraces(w *journal.Write) error {
	if err := w.MarkErasure(); err != nil {
		return err
	}
	return w.Exec(`DELETE FROM traces WHERE user_id = ?`, w.User.ID)
}

func scanTrace(row sqldb.Row) (trace memory.Trace, err error) {
	var body string
	if err := row.Scan(&body); err != nil {
		return trace, err
	}
	err = sqldb.FromJSON(body, &trace)
	return trace, err
}

// Trace returns how a past query was answered.
func (e *Engine) Trace(ctx context.Context, item memory.Item) (trace memory.Trace, err error) {
	e.warn(ctx, "save traces", e.flushTraces(ctx))
	err = e.read(ctx, item.User, func(tx *sqldb.Tx, user journal.User) (err error) {
		trace, err = scanTrace(tx.Row(`SELECT body FROM traces WHERE user_id = ? AND id = ?`, user.ID, item.ID))
		return err
	})
	return trace, named(err, "trace", item.ID)
}

// Traces returns the traces kept for a user, newest first.
func (e *Engine) Traces(ctx context.Context, owner memory.Owner) (page memory.Page[memory.Trace], err error) {
	e.warn(ctx, "save traces", e.flushTraces(ctx))
	err = e.read(ctx, owner.User, func(tx *sqldb.Tx, user journal.User) error {
		traces, err := sqldb.All(tx, scanTrace, `SELECT body FROM traces WHERE user_id = ? ORDER BY n DESC`, user.ID)
		page = pageOf(traces)
		return err
	})
	return page, err
}

const (
	// recalledItems is how many of a query's best items count as recalled.
	recalledItems = 3
	// maxBufferedRecalls bounds those that wait in memory. Past it new ones are dropped.
	maxBufferedRecalls = 16384
)

// recalled holds when each message was last recalled.
type recalled map[episodic.Job]time.Time

// A recallBuffer holds recalls until they are saved with the traces.
type recallBuffer struct {
	mu      sync.Mutex
	pending recalled
}

func (e *Engine) noteRecalls(a *asking, evidence []memory.Evidence) {
	if e.access.ReadOnly {
		return
	}
	b := &e.recalls
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending == nil {
		b.pending = recalled{}
	}
	for _, item := range evidence[:min(len(evidence), recalledItems)] {
		if item.Layer == memory.LayerEpisodic && item.Score > 0 && len(b.pending) < maxBufferedRecalls {
			b.pending[episodic.Job{User: a.user.ID, Key: item.Key}] = a.Query.Now
		}
	}
}

func (b *recallBuffer) take() recalled {
	b.mu.Lock()
	defer b.mu.Unlock()
	pending := b.pending
	b.pending = nil
	return pending
}

func (r recalled) save(tx *sqldb.Tx) error {
	inOrder := func(a, b episodic.Job) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Key, b.Key)) }
	for _, message := range slices.SortedFunc(maps.Keys(r), inOrder) {
		if err := consolidation.NoteRecall(tx, message.User, message.Key, r[message]); err != nil {
			return err
		}
	}
	return nil
}
