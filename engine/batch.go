package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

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
			w, err := e.begin(tx, name)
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
	e.warn(ctx, "encode corrections, which are found by keyword meanwhile", failure)
	return nil
}

// EraseAll is [Engine.Forget] for memories that may be of several users. If one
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
	err := e.db.Write(ctx, func(tx *sqldb.Tx) (err error) {
		for i, name := range names {
			if users[i], err = e.erase(tx, memory.Erasure{User: name, IDs: byUser[name]}, &erased[i]); err != nil {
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
