// Package encoder works off the backlog. It takes stored messages in batches,
// reads and embeds them, works out what they mean to each layer, and saves all that in one commit.
package encoder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/feed"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/internal/store/webhook"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
)

const (
	// BatchSize is how many messages are embedded and saved together.
	BatchSize = 128
	// batchBytes ends a batch of long messages early, since other writers wait for its commit.
	batchBytes = 256 << 10
	// LeaseTime is how long a process has to encode what it took, before another may take over.
	LeaseTime = 30 * time.Second
	// retryTime is how long workers leave a message that got no vectors.
	retryTime = 10 * time.Second
)

// An Encoder encodes for one store. Until [Encoder.Start] gives it a worker,
// callers do all of the work themselves. It is safe for concurrent use.
type Encoder struct {
	DB      *sqldb.DB
	Minds   *mind.Cache
	Servers *feed.Servers
	// Embedder is nil when recall is by keyword alone.
	Embedder *embed.Guarded
	// Reader is nil where there is to be no model.
	Reader reader.Reader
	// Provider is stored as JSON beside the name of the model, so that a later process can pick it again.
	Provider any
	// Receivers are told of each fact that is replaced.
	Receivers []webhook.Receiver
	// MaxBacklog is how many messages may be left to the worker.
	MaxBacklog int
	Progress   memory.Progress
	Tasks      *background.Tasks
	Clock      func() time.Time

	// wake is nil while there is no worker.
	wake chan struct{}
	// backlog is the number of untouched messages, as last counted.
	backlog atomic.Int64
	// writes counts the calls that left their encoding to the worker.
	writes atomic.Int64
	// lastRead is nil until the learned reader has been tried.
	lastRead atomic.Pointer[readerTry]
	// turns holds a channel for each user of whom a batch is being saved, which is closed when it has been.
	turns sync.Map
}

// Stage is the last stage of the backlog that e can work off.
func (e *Encoder) Stage() episodic.Stage {
	if e.Embedder == nil {
		return episodic.Untouched
	}
	return episodic.LacksVectors
}

// LeaseEnd is when a lease that is taken now runs out.
func (e *Encoder) LeaseEnd() time.Time { return e.Clock().Add(LeaseTime) }

// Encode takes jobs as far as it can. It is no error if the embedder fails.
func (e *Encoder) Encode(ctx context.Context, jobs []episodic.Job) error {
	return (&run{Encoder: e}).encode(ctx, jobs)
}

// EncodeNow encodes jobs for a caller who waits. It returns how many are left, and why.
func (e *Encoder) EncodeNow(ctx context.Context, jobs []episodic.Job) (pending int, err error) {
	r := &run{Encoder: e}
	if err := r.encode(ctx, jobs); err != nil {
		return len(jobs), err
	}
	if r.failure == nil {
		return r.faulty, r.fault
	}
	left, err := (&run{Encoder: e}).load(ctx, jobs, true)
	if err != nil {
		return len(jobs), err
	}
	return len(left) + r.faulty, errors.Join(r.failure, r.fault)
}

const (
	// tailMessages bounds what a query encodes before it answers.
	tailMessages = 32
	// tailWait bounds how long a query waits for that, where a worker can finish it.
	tailWait = time.Second
)

// CatchUp encodes the newest of a user's waiting messages, so that a query
// knows what was said just before it. It returns the user as they are
// afterwards, and whether any message still waits.
func (e *Encoder) CatchUp(ctx context.Context, tenant, name string) (user journal.User, behind bool, err error) {
	var waiting []memory.Key
	look := func(tx *sqldb.Tx) (err error) {
		if user, err = journal.Lookup(tx, tenant, name); err == nil {
			waiting, err = episodic.Newest(tx, user.ID, e.Stage(), 0, tailMessages)
		}
		return err
	}
	if err := e.DB.Read(ctx, look); err != nil {
		return user, false, err
	}
	var jobs []episodic.Job
	for _, key := range slices.Backward(waiting) {
		// With a worker at it, only the latest messages are worth a wait.
		if !e.HasWorker() || key > user.LastKey-tailMessages {
			jobs = append(jobs, episodic.Job{User: user.ID, Key: key})
		}
	}
	if len(jobs) > 0 {
		e.encodeTail(ctx, jobs)
		err = e.DB.Read(ctx, look)
	}
	return user, len(waiting) > 0, err
}

func (e *Encoder) encodeTail(ctx context.Context, jobs []episodic.Job) {
	r := &run{Encoder: e}
	if e.Embedder != nil {
		r.down = e.Embedder.Resting()
	}
	done := make(chan struct{})
	encode := func(ctx context.Context) {
		defer close(done)
		e.Tasks.Warn(ctx, "encode the latest messages", r.encode(ctx, jobs))
	}
	if !e.HasWorker() {
		encode(ctx)
		return
	}
	e.Tasks.Go(encode)
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(tailWait):
	}
}

// Flush encodes the whole backlog with what was set aside, reads outdated messages again, and sends all to the servers.
// If the embedder fails it does all that can be done without, and returns a [memory.ErrUnavailable].
func (e *Encoder) Flush(ctx context.Context) error {
	if err := e.retryAside(ctx, e.Clock().Add(asideTime)); err != nil {
		return err
	}
	total, err := sqldb.Read(ctx, e.DB, func(tx *sqldb.Tx) (int, error) { return episodic.Backlog(tx, e.Stage()) })
	if err != nil {
		return err
	}
	r := &run{Encoder: e}
	if err := r.encodeAll(ctx, total, func(episodic.Job) bool { return false }); err != nil {
		return err
	}
	if err := e.rereadAll(ctx); err != nil {
		return err
	}
	return r.finishFlush(ctx)
}

// FlushExcept is [Encoder.Flush] without outdated messages, and without the jobs
// that it is told to leave. About total remain.
func (e *Encoder) FlushExcept(ctx context.Context, total int, leave func(episodic.Job) bool) error {
	r := &run{Encoder: e}
	if err := r.encodeAll(ctx, total, leave); err != nil {
		return err
	}
	return r.finishFlush(ctx)
}

func (r *run) encodeAll(ctx context.Context, total int, leave func(episodic.Job) bool) error {
	for after, done := (episodic.Job{}), 0; ; {
		jobs, err := sqldb.Read(ctx, r.DB, func(tx *sqldb.Tx) ([]episodic.Job, error) {
			return episodic.Waiting(tx, r.Stage(), after, 4*BatchSize) // several batches, so that they overlap
		})
		if err != nil || len(jobs) == 0 {
			return err
		}
		after = jobs[len(jobs)-1]
		if jobs = slices.DeleteFunc(jobs, leave); len(jobs) > 0 {
			err, done = r.encode(ctx, jobs), done+len(jobs)
			r.Progress("encoding", int64(done), int64(max(done, total)))
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) finishFlush(ctx context.Context) error {
	// A server that is down is no error here: queries do without it, and stats count what it lacks.
	r.Tasks.Warn(ctx, "bring a server up to date", r.Servers.Drain(ctx))
	if r.failure != nil {
		return fmt.Errorf("the embedder is %w, so some messages are found by keyword only until it is back: %w", memory.ErrUnavailable, r.failure)
	}
	return nil
}

// ProviderSetting holds the Provider of the encoder that made the store's vectors.
const ProviderSetting = "provider"

// CheckModel refuses a store whose vectors come from another model.
func (e *Encoder) CheckModel(tx *sqldb.Tx) error {
	stored, err := sqldb.Setting(tx, sqldb.ModelSetting)
	if err != nil || e.Embedder == nil || stored == "" || stored == e.Embedder.Model() {
		return err
	}
	return memory.Errorf(memory.ErrConflict, "embedder",
		"the store was filled with %s, but this is %s; switch back, or run `remrag reindex` to embed it anew", stored, e.Embedder.Model())
}

// ClaimModel is CheckModel for a write of vectors. The first one names the store's model.
func (e *Encoder) ClaimModel(tx *sqldb.Tx) error {
	stored, err := sqldb.Setting(tx, sqldb.ModelSetting)
	switch {
	case err != nil || stored == e.Embedder.Model():
		return err
	case stored != "":
		return e.CheckModel(tx)
	}
	return e.RecordModel(tx)
}

// RecordModel makes e's model the store's.
func (e *Encoder) RecordModel(tx *sqldb.Tx) error {
	provider, err := sqldb.ToJSON(e.Provider)
	if err != nil {
		return err
	}
	return cmp.Or(sqldb.SetSetting(tx, ProviderSetting, provider), sqldb.SetSetting(tx, sqldb.ModelSetting, e.Embedder.Model()))
}

// DropDerived removes all that was made from the present text of these
// messages. It runs before they are corrected or erased.
func (e *Encoder) DropDerived(w *journal.Write, keys ...memory.Key) error {
	return cmp.Or(
		consolidation.Release(w, keys),
		procedural.Drop(w, keys...),
		dropBorrowedEdges(w, keys),
		semantic.DropClaims(w, keys...),
		semantic.DropEncodings(w, keys...),
	)
}

// dropBorrowedEdges removes the edges in which a pronoun stands for someone of these
// messages. It needs their claims, and dropping those touches the borrowers.
func dropBorrowedEdges(w *journal.Write, keys []memory.Key) error {
	return each.Try(keys, func(key memory.Key) error {
		borrowers, err := semantic.Borrowers(w, key)
		return cmp.Or(err, each.Try(borrowers, func(borrower memory.Key) error { return graphmem.Loosen(w, borrower) }))
	})
}

// EraseMessages removes messages, and everything that may quote them.
func (e *Encoder) EraseMessages(w *journal.Write, keys []memory.Key) error {
	return cmp.Or(e.DropDerived(w, keys...), traces.Drop(w), episodic.Erase(w, keys), sqldb.NoteErasure(w.Tx))
}
