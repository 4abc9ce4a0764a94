package retrieval

import (
	"context"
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
	// logWait bounds how long saving waits for the write lock.
	logWait = 2 * time.Second
)

// A queryLog holds what queries leave behind until it is saved, so that they need not write.
type queryLog struct {
	saving sync.Mutex

	mu              sync.Mutex
	byUser          map[int64]*userLog
	traces, recalls int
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
		}
	})
}

// SaveLog saves what queries have left: their traces, the warrants that they
// served, and the messages that they recalled. It logs a failure.
func (r *Retriever) SaveLog(ctx context.Context) {
	l := &r.log
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	logs := slices.Collect(maps.Values(l.byUser))
	l.byUser, l.traces, l.recalls = nil, 0, 0
	l.mu.Unlock()
	slices.SortFunc(logs, func(a, b *userLog) int { return journal.LockOrder(a.user, b.user) })
	// A few users at a time, since their writers wait meanwhile.
	for chunk := range slices.Chunk(logs, 32) {
		if err := r.saveLogs(ctx, chunk); err != nil {
			r.Tasks.Warn(ctx, "save traces", err)
			return
		}
	}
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
