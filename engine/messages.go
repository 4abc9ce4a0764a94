package engine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// pageOf returns a whole list as one page, which is [] in JSON when empty.
func pageOf[T any](items []T) memory.Page[T] {
	return memory.Page[T]{Items: append([]T{}, items...)}
}

// List returns a page of a user's messages. Following its cursor shows each
// message once, whatever arrives meanwhile.
func (e *Engine) List(ctx context.Context, l memory.Listing) (memory.Page[memory.Episode], error) {
	page := pageOf[memory.Episode](nil)
	limit, err := pageSize(l.Paging)
	if err = cmp.Or(err, valid.Role(l.Role)); err != nil {
		return page, err
	}
	next, from := episodic.After, int64(0)
	if l.Newest {
		next, from = episodic.Before, math.MaxInt64
	}
	if l.Cursor != "" {
		if from, err = strconv.ParseInt(l.Cursor, 36, 64); err != nil {
			return page, valid.Errorf("cursor", "it is not one that a page gave; leave it out to start again")
		}
	}
	return read(ctx, e, l.User, func(tx *sqldb.Tx, user journal.User) (memory.Page[memory.Episode], error) {
		for key := memory.Key(from); ; {
			episodes, err := next(tx, user, key, limit+1)
			if err != nil || len(episodes) == 0 {
				return page, err
			}
			for _, episode := range episodes {
				if !lists(l, episode) {
					continue
				}
				if len(page.Items) == limit {
					page.Next = strconv.FormatInt(int64(page.Items[limit-1].Key), 36)
					return page, nil
				}
				page.Items = append(page.Items, episode)
			}
			key = episodes[len(episodes)-1].Key
		}
	})
}

func lists(l memory.Listing, e memory.Episode) bool {
	return (l.Session == "" || l.Session == e.Session) &&
		(l.Project == "" || l.Project == e.Project) &&
		(l.Role == "" || l.Role == e.Role) &&
		memory.Filter{Tags: l.Tags}.Admits("", e.Tags, e.Time)
}

// findMessage returns a message with its whole text.
func findMessage(tx *sqldb.Tx, user journal.User, id string) (memory.Episode, error) {
	if err := valid.Name("id", id, false); err != nil {
		return memory.Episode{}, err
	}
	if id == "" {
		return memory.Episode{}, valid.Errorf("id", "it is blank; give one")
	}
	episode, err := episodic.Find(tx, user, id)
	return episode, valid.NotFound(err, "message", id)
}

// Message returns one message. Unlike [Engine.Get], it runs no model.
func (e *Engine) Message(ctx context.Context, item memory.Item) (memory.Episode, error) {
	return read(ctx, e, item.User, func(tx *sqldb.Tx, user journal.User) (memory.Episode, error) { return findMessage(tx, user, item.ID) })
}

// Get returns one message, with its events.
func (e *Engine) Get(ctx context.Context, item memory.Item) (memory.Detail, error) {
	episode, err := e.Message(ctx, item)
	if err != nil {
		return memory.Detail{}, err
	}
	return e.detailOf(ctx, episode)
}

// History returns every wording that a message has had, oldest first.
func (e *Engine) History(ctx context.Context, item memory.Item) (page memory.Page[memory.Revision], err error) {
	page.Items, err = read(ctx, e, item.User, func(tx *sqldb.Tx, user journal.User) ([]memory.Revision, error) {
		episode, err := findMessage(tx, user, item.ID)
		if err != nil {
			return nil, err
		}
		return episodic.History(tx, user, episode)
	})
	return page, err
}

// Correct changes a message, and encodes it again. Its old wording stays in
// its history, but is no longer recalled.
func (e *Engine) Correct(ctx context.Context, c memory.Correction) (detail memory.Detail, err error) {
	var (
		job     episodic.Job
		episode memory.Episode
	)
	redacted := memory.Redacted{}
	err = e.write(ctx, c.User, func(w *journal.Write) (err error) {
		episode, err = e.correct(w, c, redacted)
		job = episodic.Job{User: w.User.ID, Key: episode.Key}
		return err
	})
	if err != nil {
		return detail, err
	}
	_, failure := e.encoder.EncodeNow(ctx, []episodic.Job{job})
	e.tasks.Warn(ctx, "encode a correction, which is found by keyword meanwhile", failure)
	detail, err = e.detailOf(ctx, episode)
	detail.Redacted = reported(redacted)
	return detail, err
}

// correct changes a message, and leases its encoding to the caller.
func (e *Engine) correct(w *journal.Write, c memory.Correction, redacted memory.Redacted) (episode memory.Episode, err error) {
	if c.Text == "" && c.Tags == nil && c.Metadata == nil {
		return episode, valid.Errorf("text", "it is blank; give the new text, tags or metadata")
	}
	old, err := findMessage(w.Tx, w.User, c.ID)
	if err != nil {
		return episode, err
	}
	next := corrected(old.Message, c)
	if err := Validate(next); err != nil {
		return episode, err
	}
	if next, err = e.clean(next, redacted); err != nil || next.Text == "" {
		return episode, cmp.Or(err, valid.Errorf("text", "it holds nothing but a block of ours or private text; give the new wording"))
	}
	if err = e.encoder.DropDerived(w, old.Key); err == nil && next.Text != old.Text {
		err = semantic.DropFindings(w, old.Key)
	}
	if err != nil {
		return episode, err
	}
	if episode, err = episodic.Correct(w, old, next, e.now()); err != nil {
		return episode, err
	}
	return episode, episodic.Enqueue(w, e.encoder.LeaseEnd(), episode.Key)
}

func corrected(m memory.Message, c memory.Correction) memory.Message {
	m.Text = cmp.Or(c.Text, m.Text)
	if c.Tags != nil {
		m.Tags = c.Tags
	}
	if c.Metadata != nil {
		m.Metadata = c.Metadata
	}
	return m
}

// Messages yields all of a user's messages in order of arrival, or an error and no more.
func (e *Engine) Messages(ctx context.Context, user string) iter.Seq2[memory.Episode, error] {
	return func(yield func(memory.Episode, error) bool) {
		listing := memory.Listing{User: user, Paging: memory.Paging{Limit: maxPageSize}}
		for {
			page, err := e.List(ctx, listing)
			if err != nil {
				yield(memory.Episode{}, err)
				return
			}
			for _, episode := range page.Items {
				if !yield(episode, nil) {
					return
				}
			}
			if listing.Cursor = page.Next; page.Next == "" {
				return
			}
		}
	}
}

// detailOf reads a message again, since its events are not stored.
func (e *Engine) detailOf(ctx context.Context, episode memory.Episode) (memory.Detail, error) {
	events, err := e.Events(ctx, episode.Message)
	return memory.Detail{Episode: episode, Events: events}, err
}

// Events reads a message by itself, and stores nothing.
func (e *Engine) Events(ctx context.Context, m memory.Message) ([]memory.Event, error) {
	readings, err := e.encoder.Read(ctx, reader.Turn{Message: m})
	if err != nil {
		return nil, err
	}
	return episodic.Events(m, readings[0]), nil
}

// Locate finds whose message has remrag's own id ref. One that this view cannot
// reach is not found, just as one that does not exist.
func (e *Engine) Locate(ctx context.Context, ref string) (memory.Item, error) {
	if err := valid.Name("id", ref, true); err != nil {
		return memory.Item{}, err
	}
	var user journal.User
	err := e.db.Read(ctx, func(tx *sqldb.Tx) error {
		id, err := episodic.Owner(tx, ref)
		if err != nil {
			return err
		}
		if user, err = journal.Get(tx, id); err == nil && (user.Tenant != e.access.Tenant || e.mayRead(user.Name) != nil) {
			return memory.ErrNotFound
		}
		return err
	})
	if err != nil {
		return memory.Item{}, valid.NotFound(err, "message", ref)
	}
	return memory.Item{User: user.Name, ID: ref}, nil
}

// CorrectAll makes all of the corrections or none. They may be of several users.
func (e *Engine) CorrectAll(ctx context.Context, corrections []memory.Correction) error {
	byUser := map[string][]int{}
	for i, c := range corrections {
		if err := e.mayWrite(c.User); err != nil {
			return err
		}
		byUser[c.User] = append(byUser[c.User], i)
	}
	var jobs []episodic.Job
	err := e.db.Write(ctx, func(tx *sqldb.Tx) error {
		// A fixed order of users keeps two replicas from deadlocking.
		for _, name := range slices.Sorted(maps.Keys(byUser)) {
			w, err := journal.BeginNamed(tx, e.access.Tenant, name)
			if err != nil {
				return err
			}
			for _, i := range byUser[name] {
				episode, err := e.correct(w, corrections[i], memory.Redacted{})
				if err != nil {
					return valid.Within(err, fmt.Sprintf("memories[%d]", i))
				}
				jobs = append(jobs, episodic.Job{User: w.User.ID, Key: episode.Key})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(jobs, encoder.CompareJobs)
	_, failure := e.encoder.EncodeNow(ctx, slices.Compact(jobs))
	e.tasks.Warn(ctx, "encode corrections, which are found by keyword meanwhile", failure)
	return nil
}

// EraseAll is [Engine.Erase] for memories that may be of several users. If one
// does not exist, none is erased.
func (e *Engine) EraseAll(ctx context.Context, items []memory.Item) (memory.Erased, error) {
	total := memory.Erased{IDs: []string{}, Pending: []string{}}
	byUser := map[string][]string{}
	for _, item := range items {
		if err := e.mayWrite(item.User); err != nil {
			return total, err
		}
		byUser[item.User] = append(byUser[item.User], item.ID)
	}
	names := slices.Sorted(maps.Keys(byUser))
	users, erased := make([]journal.User, len(names)), make([]memory.Erased, len(names))
	// An interrupted batch would bring messages back.
	err := e.finishBatches(ctx)
	finders := make([]*finder, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		finders[i], err = e.newFinder(ctx, names[i], byUser[names[i]])
	}
	if err != nil {
		return total, err
	}
	err = e.db.Write(ctx, func(tx *sqldb.Tx) (err error) {
		for i, name := range names {
			if users[i], err = e.erase(tx, memory.Erasure{User: name, IDs: byUser[name]}, finders[i], &erased[i]); err != nil {
				return err
			}
			if missing := erased[i].Missing; len(missing) > 0 {
				return valid.NotFound(memory.ErrNotFound, "memory", missing[0])
			}
		}
		return nil
	})
	if err != nil {
		return total, err
	}
	for i, user := range users {
		e.finishErasing(ctx, user, false, &erased[i])
		total.Erased += erased[i].Erased
		total.IDs, total.Pending = append(total.IDs, erased[i].IDs...), append(total.Pending, erased[i].Pending...)
	}
	slices.Sort(total.Pending)
	total.Pending = slices.Compact(total.Pending)
	return total, nil
}
