package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/semantic"
)

// encodeBatch is how many messages are embedded and saved together.
const encodeBatch = 128

// retryTime is how long workers leave a message that got no vectors.
const retryTime = 10 * time.Second

// An encoded message is on its way into the indexes.
type encoded struct {
	memory.Episode
	user     int64
	passages []memory.Passage
	// embedded is false if there is no embedder or it failed. The message
	// then has no passages, and is encoded again once it can get them.
	embedded bool
}

// A deriver works out what else a batch of one user's messages means. It runs
// outside any transaction, and may hold the user's mind until it returns. save
// then runs in the transaction that stores the batch's encodings, after them,
// and may return errStale to have the batch derived again.
type deriver func(ctx context.Context, user journal.User, batch []encoded) (save func(*journal.Write) error, err error)

func (e *Engine) derivers() []deriver {
	return []deriver{
		e.deriveFacts,
		deriveEdges,
		deriveScores,
		deriveTaskNotes,
	}
}

// errStale means that another writer changed what a batch was derived from.
var errStale = errors.New("the user's memories changed meanwhile")

// An encodeRun works through jobs. Once it finds the embedder down, it goes on without.
type encodeRun struct {
	*Engine
	down error
	// failure is why some message got no vectors.
	failure error
}

// openStage is the last stage of the backlog that this engine can work off.
func (e *Engine) openStage() episodic.Stage {
	if e.embedder == nil {
		return episodic.Untouched
	}
	return episodic.LacksVectors
}

// encode takes jobs through to the indexes, skipping those already done.
func (r *encodeRun) encode(ctx context.Context, jobs []episodic.Job) error {
	for chunk := range slices.Chunk(jobs, encodeBatch) {
		batch, err := r.load(ctx, chunk)
		if err != nil {
			return err
		}
		if r.embedder != nil && r.down == nil {
			r.embed(ctx, batch)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		for len(batch) > 0 {
			n := runLength(batch, func(m encoded) int64 { return m.user })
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
func (r *encodeRun) load(ctx context.Context, jobs []episodic.Job) (batch []encoded, err error) {
	stage := r.openStage()
	if r.down != nil {
		stage = episodic.Untouched
	}
	err = r.db.Read(ctx, func(tx *sqldb.Tx) error {
		for len(jobs) > 0 {
			n := runLength(jobs, func(j episodic.Job) int64 { return j.User })
			user, episodes, err := waitingEpisodes(tx, stage, jobs[:n])
			if err != nil {
				return err
			}
			for _, episode := range episodes {
				batch = append(batch, encoded{Episode: episode, user: user.ID})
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
func (r *encodeRun) embed(ctx context.Context, batch []encoded) {
	var texts []string
	cuts := make([][]retrieval.Passage, len(batch))
	for i, m := range batch {
		cuts[i] = retrieval.Passages(m.Message)
		for _, p := range cuts[i] {
			texts = append(texts, p.Text)
		}
	}
	vectors, err := r.embedder.Documents(ctx, texts)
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

func (e *Engine) embedderAnswers(ctx context.Context) bool {
	_, err := e.embedder.Documents(ctx, []string{"hello"})
	return err == nil
}

// save derives and stores a batch of one user's messages.
func (r *encodeRun) save(ctx context.Context, batch []encoded) error {
	turn := &r.encoder.turns[batch[0].user%int64(len(r.encoder.turns))]
	turn.Lock()
	defer turn.Unlock()
	for {
		user, current, err := r.stillWanted(ctx, batch)
		if err != nil || len(current) == 0 {
			return err
		}
		var saves []func(*journal.Write) error
		for _, derive := range r.derivers() {
			save, err := derive(ctx, user, current)
			if err != nil {
				return err
			}
			saves = append(saves, save)
		}
		err = r.db.Write(ctx, func(tx *sqldb.Tx) error { return r.commit(tx, current, saves) })
		if !errors.Is(err, errStale) {
			return err
		}
	}
}

// stillWanted drops the messages that were erased, changed or encoded since they were read.
func (r *encodeRun) stillWanted(ctx context.Context, batch []encoded) (user journal.User, current []encoded, err error) {
	jobs := make([]episodic.Job, len(batch))
	for i, m := range batch {
		jobs[i] = episodic.Job{User: m.user, Key: m.Key}
	}
	var waiting []memory.Episode
	err = r.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		user, waiting, err = waitingEpisodes(tx, r.openStage(), jobs)
		return err
	})
	for _, m := range batch {
		if len(waiting) > 0 && waiting[0].Key == m.Key {
			if waiting[0].Version == m.Version && waiting[0].Text == m.Text {
				current = append(current, m)
			}
			waiting = waiting[1:]
		}
	}
	return user, current, err
}

func (r *encodeRun) commit(tx *sqldb.Tx, batch []encoded, saves []func(*journal.Write) error) error {
	w, err := journal.Begin(tx, batch[0].user)
	if errors.Is(err, memory.ErrNotFound) {
		return errStale
	}
	if err == nil && slices.ContainsFunc(batch, func(m encoded) bool { return len(m.passages) > 0 }) {
		err = r.claimModel(tx)
	}
	if err == nil {
		batch, err = narrowToActive(w, batch)
	}
	if err != nil {
		return err
	}
	for _, m := range batch {
		var wanted bool
		if m.embedded {
			wanted, err = episodic.Finish(w, m.Episode)
		} else {
			wanted, err = episodic.Postpone(w, m.Episode, r.now().Add(retryTime))
		}
		if err != nil {
			return err
		}
		if !wanted {
			return errStale
		}
		err := semantic.SaveEncoding(w, semantic.Encoding{Key: m.Key, Time: m.Time, Project: m.Project, Tags: m.Tags, Passages: m.passages})
		if err != nil {
			return err
		}
	}
	for _, save := range saves {
		if err := save(w); err != nil {
			return err
		}
	}
	return nil
}

// narrowToActive leaves each archived message of a batch only the passages that have not faded.
func narrowToActive(w *journal.Write, batch []encoded) ([]encoded, error) {
	keys := make([]memory.Key, len(batch))
	for i, m := range batch {
		keys[i] = m.Key
	}
	fades, err := episodic.Fades(w.Tx, w.User.ID, keys)
	batch = slices.Clone(batch)
	for i, m := range batch {
		if fade, faded := fades[m.Key]; faded && err == nil {
			batch[i].passages = fade.Kept.Narrow(m.passages)
			err = episodic.SetFaint(w, m.Key, semantic.Faint(fade.Kept.Lost(m.passages)))
		}
	}
	return batch, err
}

func deriveScores(_ context.Context, _ journal.User, batch []encoded) (func(*journal.Write) error, error) {
	scores := make([]consolidation.Score, len(batch))
	for i, m := range batch {
		scores[i] = consolidation.ScoreOf(m.Message)
	}
	return func(w *journal.Write) error {
		for i, m := range batch {
			if err := consolidation.SaveScore(w, m.Key, scores[i]); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
