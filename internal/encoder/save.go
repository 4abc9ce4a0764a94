package encoder

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// maxWeighings bounds how often the model is asked about one batch, while others bring it new pairs.
const maxWeighings = 3

// The multilingual reader's meanings rule out fewer pairs, and weighing them all would take longer than the reading.
const multilingualSparing = 19

// errUnweighed means that a batch has pairs of statements that the model should read together.
var errUnweighed = errors.New("some statements have yet to be weighed")

// save derives and stores a batch of one user's messages. It holds nothing while the model weighs the pairs that are in doubt.
func (r *run) save(ctx context.Context, batch []message) error {
	var opinions claims.Opinions
	if r.ReaderVersion() == reader.MultilingualVersion {
		opinions.Sparing = multilingualSparing
	}
	weigher, weighs := r.Reader.(reader.Weigher)
	for n := 0; ; n++ {
		if err := r.saveInTurn(ctx, batch, &opinions, weighs && n < maxWeighings); !errors.Is(err, errUnweighed) {
			return err
		}
		bearings, err := weigher.Weigh(ctx, opinions.Wanted)
		switch err = r.noteReader(ctx, err); {
		case err == nil:
			opinions.Give(bearings)
		case ctx.Err() != nil || errors.Is(err, background.ErrPanic):
			return err
		default:
			// They are judged by their meanings alone, and count as an older reader's so as to be read again.
			weighs = false
			for i := range batch {
				batch[i].reading.Version = min(batch[i].reading.Version, reader.LearnedVersion-1)
			}
		}
	}
}

// takeTurn lets one batch of a user be derived and stored at a time, which spares retries.
func (e *Encoder) takeTurn(ctx context.Context, user int64) (done func(), err error) {
	own := make(chan struct{})
	for {
		other, taken := e.turns.LoadOrStore(user, own)
		if !taken {
			return func() {
				e.turns.Delete(user)
				close(own)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// saveInTurn returns errUnweighed, if mayWeigh is set, in place of saving without the opinions that it wants.
func (r *run) saveInTurn(ctx context.Context, batch []message, opinions *claims.Opinions, mayWeigh bool) error {
	done, err := r.takeTurn(ctx, batch[0].user)
	if err != nil {
		return err
	}
	defer done()
	for {
		user, current, err := r.stillWanted(ctx, batch)
		if err != nil || len(current) == 0 {
			return err
		}
		var d derived
		if read := slices.DeleteFunc(slices.Clone(current), func(m message) bool { return !m.hasBetterReading() }); len(read) > 0 {
			d, err = r.derive(ctx, user, read, opinions)
		}
		if err != nil {
			return err
		}
		if mayWeigh && len(opinions.Wanted) > 0 {
			return errUnweighed
		}
		err = r.DB.Write(ctx, func(tx *sqldb.Tx) error { return r.commit(tx, current, d) })
		r.Minds.Note(user)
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
		if at < 0 || stored[at].Version != m.Version || stored[at].Text != m.Text || stored[at].Project != m.Project {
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
		err = checkFindings(w, batch)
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
	return r.saveDerived(w, d, slices.ContainsFunc(batch, func(m message) bool { return m.readBy == 0 || m.queued && len(m.findings) > 0 }))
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
	if err := episodic.SetReadBy(w, m.Key, m.reading.Version, m.need()); err != nil || m.readBy == 0 {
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
