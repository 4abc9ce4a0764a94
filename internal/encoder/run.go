package encoder

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

// A message is on its way into the indexes.
type message struct {
	memory.Episode
	user int64
	// queued is set if it is in the backlog. If not, it is only being read again.
	queued bool
	// readBy is the version of its stored reading, or 0 if it is not encoded.
	readBy reader.Version
	// follows is set if it is read again because of the turn before it, or of its findings.
	follows bool
	// before holds the turns before it, as of write number seen of its user.
	before  []memory.Episode
	seen    int64
	reading reader.Reading
	// findings are a second reader's.
	findings []reader.Finding

	passages []memory.Passage
	// embedded is false if there is no embedder or it failed. The message
	// then has no passages, and is encoded again once it can get them.
	embedded bool
}

func (m message) owner() int64 { return m.user }

// errStale means that another writer changed what a batch was derived from.
var errStale = errors.New("the user's memories changed meanwhile")

// A run works through jobs. Once it finds the embedder down, it goes on without.
type run struct {
	*Encoder
	down error
	// failure is why some message got no vectors.
	failure error
	// faulty counts the messages that were set aside, and fault tells of the last.
	faulty int
	fault  error
	ahead  lookahead
}

// encode takes jobs through to the indexes, skipping those already done.
func (r *run) encode(ctx context.Context, jobs []episodic.Job) error {
	ctx, cancel := context.WithCancel(ctx)
	defer r.ahead.running.Wait()
	defer cancel()
	for chunk := range slices.Chunk(jobs, BatchSize) {
		jobs = jobs[len(chunk):]
		r.ahead.next = jobs[:min(len(jobs), BatchSize)]
		if err := r.isolate(ctx, chunk, r.encodeBatch); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) encodeBatch(ctx context.Context, jobs []episodic.Job) error {
	batch, err := r.embedded(ctx, jobs)
	if err != nil {
		return err
	}
	for part := range each.Runs(batch, BatchSize, batchBytes, func(m message) int { return len(m.Text) }) {
		if err := r.readAndSave(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) readAndSave(ctx context.Context, batch []message) error {
	batch, err := r.withContext(ctx, batch)
	if err == nil {
		err = r.read(ctx, batch)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if len(batch) >= BatchSize { // long messages come in smaller batches, and are not held two at a time
		r.lookAhead(ctx)
	}
	for own := range byUser(batch, message.owner) {
		err := r.save(ctx, own)
		if errors.Is(err, errContextChanged) {
			err = r.readAndSave(ctx, own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// byUser yields the runs of items that have one user.
func byUser[T any](items []T, user func(T) int64) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for from, to := 0, 1; from < len(items); to++ {
			if to < len(items) && user(items[to]) == user(items[from]) {
				continue
			}
			if !yield(items[from:to]) {
				return
			}
			from = to
		}
	}
}

// load returns the messages of jobs. If queued is set, it leaves out those that
// this run can take no further in the backlog.
func (r *run) load(ctx context.Context, jobs []episodic.Job, queued bool) (batch []message, err error) {
	stage := r.Stage()
	if r.down != nil {
		stage = episodic.Untouched
	}
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) error {
		for own := range byUser(jobs, func(j episodic.Job) int64 { return j.User }) {
			user, err := journal.Get(tx, own[0].User)
			if errors.Is(err, memory.ErrNotFound) {
				continue
			}
			keys := each.Map(own, func(job episodic.Job) memory.Key { return job.Key })
			if err == nil && queued {
				keys, err = episodic.Queued(tx, user.ID, stage, keys)
			}
			if err != nil {
				return err
			}
			messages, err := loadMessages(tx, user, keys)
			if err != nil {
				return err
			}
			for _, m := range messages {
				m.queued = queued
				batch = append(batch, m)
			}
		}
		return nil
	})
	return batch, err
}

// loadMessages returns those of keys that exist, with their whole text.
func loadMessages(tx *sqldb.Tx, user journal.User, keys []memory.Key) ([]message, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	episodes, err := episodic.Get(tx, user, keys...)
	if err != nil {
		return nil, err
	}
	readBy, err := episodic.ReadBy(tx, user.ID, keys)
	return each.Map(episodes, func(e memory.Episode) message { return message{Episode: e, user: user.ID, readBy: readBy[e.Key]} }), err
}

func keysOf(batch []message) []memory.Key {
	return each.Map(batch, func(m message) memory.Key { return m.Key })
}

// embed gives each message its passages. If the embedder refuses the batch but
// is otherwise well, the batch is halved until the messages at fault stand alone.
func (r *run) embed(ctx context.Context, batch []message) {
	var texts []string
	cuts := make([][]retrieval.Passage, len(batch))
	for i, m := range batch {
		cuts[i] = retrieval.Passages(m.Message)
		for _, p := range cuts[i] {
			texts = append(texts, p.Text)
		}
	}
	vectors, err := r.Embedder.Documents(ctx, texts)
	switch {
	case err == nil:
		for i := range batch {
			batch[i].embedded = true
			for _, p := range cuts[i] {
				batch[i].passages = append(batch[i].passages, memory.Passage{Span: p.Span, Vector: vectors[0]})
				vectors = vectors[1:]
			}
		}
	case len(batch) == 1:
		r.failure = err
	case ctx.Err() != nil || !r.embedderAnswers(ctx):
		r.down, r.failure = err, err
	default:
		r.embed(ctx, batch[:len(batch)/2])
		if r.down == nil {
			r.embed(ctx, batch[len(batch)/2:])
		}
	}
}

func (e *Encoder) embedderAnswers(ctx context.Context) bool {
	_, err := e.Embedder.Documents(ctx, []string{"hello"})
	return err == nil
}
