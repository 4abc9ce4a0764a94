package retrieval

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/memory"
)

const (
	// recalledItems is how many of a query's best items count as recalled.
	recalledItems = 3
	// These bound what waits in memory. Past them, new ones are dropped.
	maxWaitingTraces  = 4096
	maxWaitingRecalls = 16384
	// logWait bounds how long saving waits for the write lock. What it cannot save is kept for the next time.
	logWait = 2 * time.Second
)

// A queryLog holds what queries leave behind until it is saved, so that they need not write.
type queryLog struct {
	saving  sync.Mutex
	failing bool // the last saving left some

	mu     sync.Mutex
	byUser map[int64]*userLog
	// unsaved is what was taken from byUser to be saved, oldest first. Nothing changes its logs.
	unsaved         []*userLog
	traces, recalls int // in both
	// dropped counts the traces that found no room since the last saving.
	dropped int
}

type userLog struct {
	user     journal.User
	traces   []traces.Taken
	served   map[memory.Warrant]int
	recalled map[memory.Key]time.Time
}

// add lets fn add to a user's log, and to l's counts.
func (l *queryLog) add(user journal.User, fn func(*userLog)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byUser == nil {
		l.byUser = map[int64]*userLog{}
	}
	if l.byUser[user.ID] == nil {
		l.byUser[user.ID] = &userLog{user: user, served: map[memory.Warrant]int{}, recalled: map[memory.Key]time.Time{}}
	}
	fn(l.byUser[user.ID])
}

// note logs a query's trace, the warrants of its evidence, and its best messages as recalled.
func (q *query) note(trace memory.Trace, evidence []memory.Evidence) {
	if q.user.ID == 0 || q.MaxTraces < 0 && len(evidence) == 0 {
		return
	}
	l := &q.log
	l.add(q.user, func(u *userLog) {
		for i, item := range evidence {
			u.served[item.Warrant]++
			if i < recalledItems && !q.caller.ReadOnly && item.Layer == memory.LayerEpisodic && item.Score > 0 && l.recalls < maxWaitingRecalls {
				if _, again := u.recalled[item.Key]; !again {
					l.recalls++
				}
				u.recalled[item.Key] = q.Query.Now
			}
		}
		if len(u.traces) == q.MaxTraces {
			u.traces, l.traces = u.traces[1:], l.traces-1
		}
		if q.MaxTraces > 0 && l.traces < maxWaitingTraces {
			u.traces, l.traces = append(u.traces, traces.Taken{Trace: trace, Erasures: q.user.Erasures}), l.traces+1
		} else if q.MaxTraces > 0 {
			l.dropped++
		}
	})
}

// WaitingTraces returns a user's traces that are not yet known to be saved, newest first.
func (r *Retriever) WaitingTraces(user journal.User) (waiting []memory.Trace) {
	l := &r.log
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, u := range append(slices.Clip(l.unsaved), l.byUser[user.ID]) {
		if u == nil || u.user.ID != user.ID {
			continue
		}
		for _, taken := range u.traces {
			if taken.Erasures == user.Erasures {
				waiting = append(waiting, taken.Trace)
			}
		}
	}
	slices.Reverse(waiting)
	return waiting
}

// SaveLog saves what queries have left: their traces, the warrants that they
// served, and the messages that they recalled. It logs a failure.
func (r *Retriever) SaveLog(ctx context.Context) {
	l := &r.log
	if !l.saving.TryLock() {
		// Callers who queue behind a failing attempt must not each make their own.
		l.saving.Lock()
		if l.failing {
			l.saving.Unlock()
			return
		}
	}
	defer l.saving.Unlock()
	// What an earlier call could not save goes first, and until it has gone no more is taken.
	err := r.saveUnsaved(ctx)
	l.mu.Lock()
	dropped := l.dropped
	if l.dropped = 0; err == nil {
		l.unsaved = slices.SortedFunc(maps.Values(l.byUser), func(a, b *userLog) int { return journal.LockOrder(a.user, b.user) })
		l.byUser = nil
	}
	l.mu.Unlock()
	if err == nil {
		err = r.saveUnsaved(ctx)
	}
	if !l.failing {
		r.Tasks.Warn(ctx, "save traces, which are kept in memory meanwhile", err)
	}
	if l.failing = err != nil; dropped > 0 {
		r.Tasks.Logger.WarnContext(ctx, "dropped traces, since too many wait to be saved", "traces", dropped)
	}
}

// saveUnsaved takes a few users at a time, since their writers wait meanwhile.
func (r *Retriever) saveUnsaved(ctx context.Context) error {
	l := &r.log
	for chunk := range slices.Chunk(l.unsaved, 32) {
		err := r.saveLogs(ctx, chunk)
		if errors.Is(err, memory.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		r.Tasks.Warn(ctx, "save traces, which are lost", err) // trying again would fail likewise
		l.mu.Lock()
		l.unsaved = l.unsaved[len(chunk):]
		for _, u := range chunk {
			l.traces, l.recalls = l.traces-len(u.traces), l.recalls-len(u.recalled)
		}
		l.mu.Unlock()
	}
	return nil
}

// saveLogs outlasts ctx: closing cancels the workers, and what one has taken must still be saved.
func (r *Retriever) saveLogs(ctx context.Context, logs []*userLog) error {
	wait := logWait
	if !r.DB.Embedded() {
		wait *= 5 // it queues for a connection with every request
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait)
	defer cancel()
	return r.DB.Write(ctx, func(tx *sqldb.Tx) error {
		for _, u := range logs {
			exists, err := traces.Save(tx, u.user.ID, u.traces, r.MaxTraces, u.served)
			for _, key := range slices.Sorted(maps.Keys(u.recalled)) {
				if exists && err == nil {
					err = consolidation.NoteRecall(tx, u.user.ID, key, u.recalled[key])
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
