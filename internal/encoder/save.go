package encoder

import (
	"context"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// save derives and stores a batch of one user's messages.
func (r *run) save(ctx context.Context, batch []message) error {
	turn := &r.turns[batch[0].user%int64(len(r.turns))]
	turn.Lock()
	defer turn.Unlock()
	for {
		user, current, err := r.stillWanted(ctx, batch)
		if err != nil || len(current) == 0 {
			return err
		}
		d, err := r.derive(ctx, user, current)
		if err != nil {
			return err
		}
		err = r.DB.Write(ctx, func(tx *sqldb.Tx) error { return r.commit(tx, current, d) })
		if !errors.Is(err, errStale) {
			return err
		}
	}
}

// stillWanted drops the messages that were erased, changed or encoded since they were read.
func (r *run) stillWanted(ctx context.Context, batch []message) (user journal.User, current []message, err error) {
	jobs := make([]episodic.Job, len(batch))
	for i, m := range batch {
		jobs[i] = episodic.Job{User: m.user, Key: m.Key}
	}
	var waiting []memory.Episode
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		user, waiting, err = waitingEpisodes(tx, r.Stage(), jobs)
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

func (r *run) commit(tx *sqldb.Tx, batch []message, d derived) error {
	w, err := journal.Begin(tx, batch[0].user)
	if errors.Is(err, memory.ErrNotFound) {
		return errStale
	}
	if err == nil && slices.ContainsFunc(batch, func(m message) bool { return len(m.passages) > 0 }) {
		err = r.ClaimModel(tx)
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
			wanted, err = episodic.Postpone(w, m.Episode, r.Clock().Add(retryTime))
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
	return r.saveDerived(w, d)
}

// narrowToActive leaves each archived message of a batch only the passages that have not faded.
func narrowToActive(w *journal.Write, batch []message) ([]message, error) {
	keys := make([]memory.Key, len(batch))
	for i, m := range batch {
		keys[i] = m.Key
	}
	fades, err := episodic.Fades(w.Tx, w.User.ID, keys)
	batch = slices.Clone(batch)
	for i, m := range batch {
		if fade, faded := fades[m.Key]; faded && err == nil {
			batch[i].passages = fade.Kept.Narrow(m.passages)
			err = episodic.SetCoarseVectors(w, m.Key, semantic.Faint(fade.Kept.Lost(m.passages)))
		}
	}
	return batch, err
}
