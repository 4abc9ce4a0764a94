package encoder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// readerRest is how long the learned reader is left alone after it fails, since each try may be a download.
const readerRest = time.Minute

// A readerTry is how the last call to the learned reader went.
type readerTry struct {
	at      time.Time
	failure error
}

// ReaderState reports whether a call to the learned reader has ended, and how the last one did.
func (e *Encoder) ReaderState() (tried bool, failure error) {
	if last := e.lastRead.Load(); last != nil {
		return true, last.failure
	}
	return false, nil
}

// ReaderVersion is the version of the best reader that e has.
func (e *Encoder) ReaderVersion() reader.Version {
	if e.Reader == nil {
		return reader.PlainVersion
	}
	if learned, is := e.Reader.(reader.Learned); is {
		return learned.Version()
	}
	return reader.LearnedVersion
}

// readerAwake reports whether there is a learned reader that is worth a try.
func (e *Encoder) readerAwake() bool {
	last := e.lastRead.Load()
	return e.Reader != nil && (last == nil || last.failure == nil || e.Clock().Sub(last.at) >= readerRest)
}

// Read reads turns with the learned reader or, where there is none or it fails, with the plain one.
func (e *Encoder) Read(ctx context.Context, turns ...reader.Turn) ([]reader.Reading, error) {
	if e.readerAwake() {
		if readings, err := e.readLearned(ctx, turns); err == nil || ctx.Err() != nil || errors.Is(err, background.ErrPanic) {
			return readings, err
		}
	}
	return reader.Plain{}.Read(ctx, turns)
}

// readLearned only loads the model if there are no turns.
func (e *Encoder) readLearned(ctx context.Context, turns []reader.Turn) (readings []reader.Reading, err error) {
	if learned, is := e.Reader.(reader.Learned); is && e.Embedder != nil && e.Embedder.Model() == learned.Model() {
		err = e.Embedder.Resting() // it has just waited in vain for the same files
	}
	if err == nil {
		readings, err = e.Reader.Read(ctx, turns)
	}
	return readings, e.noteReader(ctx, err)
}

// noteReader records how a call to the learned reader went, and warns of the first failure in a row.
// A panic is laid to the text that was read.
func (e *Encoder) noteReader(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, background.ErrPanic) {
		return cmp.Or(ctx.Err(), err)
	}
	if last := e.lastRead.Swap(&readerTry{e.Clock(), err}); last == nil || last.failure == nil {
		e.Tasks.Warn(ctx, "use the reader's model, so only plain wording is understood until it is back; REMRAG_READER=plain does without it", err)
	}
	return err
}

// read gives a reading to each message that wants one.
func (r *run) read(ctx context.Context, batch []message) error {
	var turns []reader.Turn
	var places []int
	for i, m := range batch {
		if m.wantsReading() {
			turns, places = append(turns, m.turn()), append(places, i)
		}
	}
	if len(turns) == 0 {
		return nil
	}
	readings, err := r.Read(ctx, turns...)
	for i := range readings {
		batch[places[i]].reading = readings[i]
	}
	return err
}

func (m message) turn() reader.Turn { return reader.Turn{Message: m.Message, Before: m.before} }

// secondTurn is m for a second reader, to which only a short message answers the turn before.
func (m message) secondTurn() reader.Turn {
	if len(m.Text) > shortBytes {
		m.before = nil
	}
	return m.turn()
}

// overlaid returns m's reading with its findings.
func (m message) overlaid() reader.Reading {
	return claims.Overlay(m.secondTurn(), m.reading, m.findings)
}

// need returns what m's reading leaves for a second reader.
func (m message) need() episodic.Need {
	switch {
	case !reader.ByPerson(m.Message):
		return episodic.NoNeed
	case claims.Unsure(m.reading):
		return episodic.Unsure
	}
	return episodic.Sure
}

// wantsReading is false for a message that is in the backlog only for its vectors.
func (m message) wantsReading() bool { return m.readBy == 0 || !m.queued || m.follows }

// hasBetterReading reports whether m's reading is to take the place of any that is stored.
func (m message) hasBetterReading() bool {
	return m.reading.Version > m.readBy || m.follows && m.reading.Version == m.readBy
}

// shortBytes is the longest message that is taken to need the turn before it.
const shortBytes = 160

// leansBack reports whether m's reading might be another after other turns.
func (m message) leansBack() bool {
	return len(m.Text) <= shortBytes || slices.ContainsFunc(m.reading.Statements, func(s reader.Statement) bool { return s.Source != 0 })
}

// withContext gives the messages that are to be read the turns before them. It
// adds the short answers that were read before those messages came or changed.
func (r *run) withContext(ctx context.Context, batch []message) (all []message, err error) {
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) error {
		for own := range byUser(batch, message.owner) {
			user, err := journal.Get(tx, own[0].user)
			if errors.Is(err, memory.ErrNotFound) {
				continue
			}
			if err == nil {
				own, err = withFollowers(tx, user, own)
			}
			var findings semantic.Findings
			if err == nil {
				findings, err = semantic.FindingsIn(tx, user.ID, keysOf(own))
			}
			if err != nil {
				return err
			}
			for _, m := range own {
				m.findings = findings[m.Key]
				m.follows = m.follows || m.queued && m.readBy > 0 && len(m.findings) > 0
				if m.seen = user.Seq; m.wantsReading() {
					if m.before, err = episodic.TurnsBefore(tx, user, m.Episode, reader.TurnsBefore); err != nil {
						return err
					}
				}
				all = append(all, m)
			}
		}
		return nil
	})
	return all, err
}

func withFollowers(tx *sqldb.Tx, user journal.User, batch []message) ([]message, error) {
	var keys []memory.Key
	for _, m := range batch {
		if !m.wantsReading() || m.follows {
			continue
		}
		next, err := episodic.TurnAfter(tx, user.ID, m.Episode)
		if err != nil {
			return nil, err
		}
		if next != 0 && (next < m.Key || m.Version > 1) {
			keys = append(keys, next)
		}
	}
	followers, err := loadMessages(tx, user, keys)
	batch = slices.Clone(batch)
	for _, f := range followers {
		if f.readBy == 0 || len(f.Text) > shortBytes {
			continue
		}
		at := slices.IndexFunc(batch, func(m message) bool { return m.Key == f.Key })
		if at < 0 {
			at, batch = len(batch), append(batch, f)
		}
		batch[at].follows = true
	}
	return batch, err
}

// errContextChanged means that a message was read after turns that no longer precede it, or with other findings than it has now.
var errContextChanged = errors.New("the turns before a message, or its findings, changed meanwhile")

// checkFindings keeps a batch from being saved with an erased finding, or without one that came late.
func checkFindings(w *journal.Write, batch []message) error {
	if w.User.Seq == batch[0].seen+1 {
		return nil
	}
	stored, err := semantic.FindingsIn(w.Tx, w.User.ID, keysOf(batch))
	if err == nil && slices.ContainsFunc(batch, func(m message) bool { return !slices.Equal(m.findings, stored[m.Key]) }) {
		return errContextChanged
	}
	return err
}

// checkContext keeps a reading from being saved with a copy of an erased turn, or without a turn that came late.
func checkContext(w *journal.Write, m message) error {
	if w.User.Seq == m.seen+1 || !m.leansBack() {
		return nil
	}
	before, err := episodic.TurnsBefore(w.Tx, w.User, m.Episode, reader.TurnsBefore)
	if err == nil && !slices.EqualFunc(before, m.before, func(a, b memory.Episode) bool { return a.Key == b.Key && a.Text == b.Text }) {
		return errContextChanged
	}
	return err
}

const (
	// rereadSize is how many outdated messages are read together. It is small,
	// since a new message may have to wait for them.
	rereadSize = 32
	// rereadPatience bounds what a caller spends on outdated messages.
	rereadPatience = time.Second
)

// reread reads outdated messages again. They keep their vectors.
func (r *run) reread(ctx context.Context, jobs []episodic.Job) error {
	return r.isolate(ctx, jobs, r.rereadBatch)
}

func (r *run) rereadBatch(ctx context.Context, jobs []episodic.Job) error {
	batch, err := r.load(ctx, jobs, false)
	if err != nil {
		return err
	}
	return r.readAndSave(ctx, slices.DeleteFunc(batch, func(m message) bool { return m.readBy == 0 || m.readBy >= r.ReaderVersion() }))
}

// readerWorks loads the learned reader if it must, and is not resting.
func (e *Encoder) readerWorks(ctx context.Context) bool {
	if tried, failure := e.ReaderState(); tried && failure == nil || !e.readerAwake() {
		return tried && failure == nil
	}
	_, err := e.readLearned(ctx, nil)
	return err == nil
}

// rereadDue leases and reads one batch of outdated messages, and reports whether there was any.
func (r *run) rereadDue(ctx context.Context) (due bool, err error) {
	due, err = sqldb.Read(ctx, r.DB, func(tx *sqldb.Tx) (bool, error) { return episodic.AnyOutdatedDue(tx, r.ReaderVersion(), r.Clock()) })
	if err != nil || !due || !r.readerWorks(ctx) {
		return false, err
	}
	jobs, err := sqldb.Write(ctx, r.DB, func(tx *sqldb.Tx) ([]episodic.Job, error) {
		return episodic.LeaseOutdated(tx, r.ReaderVersion(), r.Clock(), r.Clock().Add(LeaseTime), rereadSize)
	})
	if err != nil {
		return false, err
	}
	slices.SortFunc(jobs, CompareJobs)
	return len(jobs) > 0, r.reread(ctx, jobs)
}

// RereadSome reads a few outdated messages again, where no worker will. A caller with a deadline is spared.
func (e *Encoder) RereadSome(ctx context.Context) {
	if _, hasDeadline := ctx.Deadline(); hasDeadline || e.HasWorker() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rereadPatience)
	defer cancel()
	if _, err := (&run{Encoder: e}).rereadDue(ctx); !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		e.Tasks.Warn(ctx, "read old messages again", err)
	}
}

// rereadAll reads every outdated message again. It is no error if the learned reader fails: they then stay as they are.
func (e *Encoder) rereadAll(ctx context.Context) error {
	total, err := sqldb.Read(ctx, e.DB, func(tx *sqldb.Tx) (int, error) { return episodic.AllOutdated(tx, e.ReaderVersion()) })
	if err != nil || total == 0 {
		return err
	}
	for after, done := (episodic.Job{}), 0; e.readerWorks(ctx); {
		jobs, err := sqldb.Read(ctx, e.DB, func(tx *sqldb.Tx) ([]episodic.Job, error) {
			return episodic.Outdated(tx, e.ReaderVersion(), after, BatchSize)
		})
		if err != nil || len(jobs) == 0 {
			return err
		}
		if err := (&run{Encoder: e}).reread(ctx, jobs); err != nil {
			return err
		}
		after, done = jobs[len(jobs)-1], done+len(jobs)
		e.Progress("reading again", int64(done), int64(max(done, total)))
	}
	return ctx.Err()
}

// Outdate has messages that the learned reader read count as an older reader's, so that their facts are linked anew.
func (e *Encoder) Outdate(w *journal.Write, keys []memory.Key) error {
	versions, err := episodic.ReadBy(w.Tx, w.User.ID, keys)
	for key, version := range versions {
		err = cmp.Or(err, episodic.SetReadBy(w, key, min(version, reader.LearnedVersion-1), episodic.NoNeed))
	}
	return err
}

// RereadNow reads again those of a user's messages that are outdated.
func (e *Encoder) RereadNow(ctx context.Context, user int64, keys []memory.Key) error {
	for some := range slices.Chunk(keys, BatchSize) {
		if err := (&run{Encoder: e}).reread(ctx, each.Map(some, func(key memory.Key) episodic.Job { return episodic.Job{User: user, Key: key} })); err != nil {
			return err
		}
	}
	return nil
}
