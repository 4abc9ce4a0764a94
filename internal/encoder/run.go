package encoder

import (
	"context"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

// A message is on its way into the indexes.
type message struct {
	memory.Episode
	user     int64
	before   []memory.Episode
	reading  reader.Reading
	passages []memory.Passage
	// embedded is false if there is no embedder or it failed. The message
	// then has no passages, and is encoded again once it can get them.
	embedded bool
}

// errStale means that another writer changed what a batch was derived from.
var errStale = errors.New("the user's memories changed meanwhile")

// A run works through jobs. Once it finds the embedder down, it goes on without.
type run struct {
	*Encoder
	down error
	// failure is why some message got no vectors.
	failure error
}

// encode takes jobs through to the indexes, skipping those already done.
func (r *run) encode(ctx context.Context, jobs []episodic.Job) error {
	for chunk := range slices.Chunk(jobs, BatchSize) {
		batch, err := r.load(ctx, chunk)
		if err != nil {
			return err
		}
		if r.Embedder != nil && r.down == nil {
			r.embed(ctx, batch)
		}
		if err := r.read(ctx, batch); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		for len(batch) > 0 {
			n := runLength(batch, func(m message) int64 { return m.user })
			if err := r.save(ctx, batch[:n]); err != nil {
				return err
			}
			batch = batch[n:]
		}
	}
	return nil
}

// runLength counts the leading items that have the first one's user.
func runLength[T any](items []T, user func(T) int64) int {
	n := 1
	for n < len(items) && user(items[n]) == user(items[0]) {
		n++
	}
	return n
}

// load reads the jobs that this run can take further.
func (r *run) load(ctx context.Context, jobs []episodic.Job) (batch []message, err error) {
	stage := r.Stage()
	if r.down != nil {
		stage = episodic.Untouched
	}
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) error {
		for len(jobs) > 0 {
			n := runLength(jobs, func(j episodic.Job) int64 { return j.User })
			user, episodes, err := waitingEpisodes(tx, stage, jobs[:n])
			if err != nil {
				return err
			}
			for _, episode := range episodes {
				before, err := episodic.TurnsBefore(tx, user, episode, reader.TurnsBefore)
				if err != nil {
					return err
				}
				batch = append(batch, message{Episode: episode, user: user.ID, before: before})
			}
			jobs = jobs[n:]
		}
		return nil
	})
	return batch, err
}

// waitingEpisodes returns those of one user's jobs that are still in the backlog.
func waitingEpisodes(tx *sqldb.Tx, stage episodic.Stage, jobs []episodic.Job) (journal.User, []memory.Episode, error) {
	user, err := journal.Get(tx, jobs[0].User)
	if errors.Is(err, memory.ErrNotFound) {
		return user, nil, nil
	}
	if err != nil {
		return user, nil, err
	}
	keys := make([]memory.Key, len(jobs))
	for i, job := range jobs {
		keys[i] = job.Key
	}
	if keys, err = episodic.Queued(tx, user.ID, stage, keys); err != nil {
		return user, nil, err
	}
	episodes, err := episodic.Get(tx, user, keys...)
	return user, episodes, err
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
