package encoder

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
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
		var d derived
		if read := slices.DeleteFunc(slices.Clone(current), func(m message) bool { return !m.hasBetterReading() }); len(read) > 0 {
			d, err = r.derive(ctx, user, read)
		}
		if err != nil {
			return err
		}
		err = r.DB.Write(ctx, func(tx *sqldb.Tx) error { return r.commit(tx, current, d) })
		if !errors.Is(err, errStale) {
			return err
		}
	}
}

// stillWanted drops the messages that were erased, changed or finished since they were loaded.
func (r *run) stillWanted(ctx context.Context, batch []message) (user journal.User, current []message, err error) {
	var stored []message
	var queued []memory.Key
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if user, err = journal.Get(tx, batch[0].user); err != nil {
			return err
		}
		if queued, err = episodic.Queued(tx, user.ID, r.Stage(), keysOf(batch)); err == nil {
			stored, err = loadMessages(tx, user, keysOf(batch))
		}
		return err
	})
	if errors.Is(err, memory.ErrNotFound) {
		return user, nil, nil
	}
	for _, m := range batch {
		at := slices.IndexFunc(stored, func(s message) bool { return s.Key == m.Key })
		if at < 0 || stored[at].Version != m.Version || stored[at].Text != m.Text {
			continue
		}
		m.readBy, m.queued = stored[at].readBy, m.queued && slices.Contains(queued, m.Key)
		if encoded := m.readBy > 0; m.queued && encoded || m.hasBetterReading() && (m.queued || encoded) {
			current = append(current, m)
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
	readBy, err := episodic.ReadBy(tx, w.User.ID, keysOf(batch))
	if err != nil {
		return err
	}
	for _, m := range batch {
		wanted, err := r.dequeue(w, m)
		if err == nil && (!wanted || readBy[m.Key] != m.readBy) {
			err = errStale
		}
		if err == nil {
			err = saveVectors(w, m)
		}
		if err == nil && m.hasBetterReading() {
			err = saveReading(w, m)
		}
		if err != nil {
			return err
		}
	}
	if len(d.keys) == 0 {
		return nil
	}
	// What a newer reader makes of old messages is no news.
	return r.saveDerived(w, d, slices.ContainsFunc(batch, func(m message) bool { return m.readBy == 0 }))
}

// dequeue moves m on in the backlog. It reports false if m has changed, or someone else has finished it.
func (r *run) dequeue(w *journal.Write, m message) (bool, error) {
	switch {
	case !m.queued:
		return episodic.Unchanged(w, m.Episode)
	case m.embedded:
		return episodic.Finish(w, m.Episode)
	}
	return episodic.Postpone(w, m.Episode, r.Clock().Add(retryTime))
}

// saveVectors gives a new message its encoding, and an encoded one any new passages.
func saveVectors(w *journal.Write, m message) error {
	switch {
	case m.readBy == 0:
		return semantic.SaveEncoding(w, semantic.Encoding{Key: m.Key, Time: m.Time, Project: m.Project, Tags: m.Tags, Passages: m.passages})
	case !m.queued || !m.embedded:
		return nil
	}
	return cmp.Or(semantic.SetPassages(w, m.Key, m.passages), consolidation.Reembedded(w, m.Episode))
}

// saveReading records m's reader, and makes way for what is derived from its reading.
func saveReading(w *journal.Write, m message) error {
	if err := checkContext(w, m); err != nil {
		return err
	}
	if err := episodic.SetReadBy(w, m.Key, m.reading.Version); err != nil || m.readBy == 0 {
		return err
	}
	return cmp.Or(graphmem.Drop(w, m.Key), w.Touch(m.Key))
}

// narrowToActive leaves each archived message of a batch only the passages that have not faded.
func narrowToActive(w *journal.Write, batch []message) ([]message, error) {
	fades, err := episodic.Fades(w.Tx, w.User.ID, keysOf(batch))
	batch = slices.Clone(batch)
	for i, m := range batch {
		if fade, faded := fades[m.Key]; faded && m.queued && m.embedded && err == nil {
			batch[i].passages = fade.Kept.Narrow(m.passages)
			err = episodic.SetCoarseVectors(w, m.Key, semantic.Faint(fade.Kept.Lost(m.passages)))
		}
	}
	return batch, err
}
