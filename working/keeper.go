package working

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Keeper is the working memory of a whole store, wherever that is held.
type Keeper struct {
	DB *sqldb.DB
	// Server, if set, holds it instead of DB.
	Server Store
	// Turns is how many a session keeps, and TTL how long it lasts after its last change.
	Turns int
	TTL   time.Duration
	Now   func() time.Time
}

// Read runs fn on the store, and holds no transaction while it asks a server.
func (k Keeper) Read(ctx context.Context, fn func(Store) error) error {
	if k.Server != nil {
		return fn(k.Server)
	}
	return k.DB.Read(ctx, func(tx *sqldb.Tx) error { return fn(InRecord(tx)) })
}

// Write is [Keeper.Read] for changes.
func (k Keeper) Write(ctx context.Context, fn func(Store) error) error {
	if k.Server != nil {
		return fn(k.Server)
	}
	return k.DB.Write(ctx, func(tx *sqldb.Tx) error { return fn(InRecord(tx)) })
}

// Session returns a session's place in store, as of now.
func (k Keeper) Session(store Store, user int64, name string) Session {
	return Session{Store: store, User: user, Name: name, Now: k.Now(), TTL: k.TTL}
}

// Live returns a user's sessions by name. One that expires meanwhile is empty.
func (k Keeper) Live(ctx context.Context, user int64) (map[string]State, error) {
	states := map[string]State{}
	return states, k.Read(ctx, func(store Store) error {
		names, err := store.Sessions(ctx, user, k.Now())
		for _, name := range names {
			if err == nil {
				states[name], err = k.Session(store, user, name).Load(ctx)
			}
		}
		return err
	})
}

// Tasks returns the task state of each of a user's live sessions. Few have any, and the others are not decoded.
func (k Keeper) Tasks(ctx context.Context, user int64) (map[string]memory.Task, error) {
	tasks := map[string]memory.Task{}
	if k.Server != nil {
		states, err := k.Live(ctx, user)
		for name, state := range states {
			tasks[name] = state.Task
		}
		return tasks, err
	}
	var damage error
	err := k.DB.Read(ctx, func(tx *sqldb.Tx) error {
		return tx.Each(`SELECT session, state FROM sessions WHERE user_id = ? AND expires > ?`, []any{user, k.Now().UnixMicro()}, sqldb.Two(func(name string, value []byte) {
			if !bytes.Contains(value, []byte(`"task":`)) {
				value = nil
			}
			state, err := decode(value)
			tasks[name], damage = state.Task, cmp.Or(damage, err)
		}))
	})
	return tasks, cmp.Or(err, damage)
}

// CopyTo gives a copy of the record a user's live sessions, each with the time that it has left.
func (k Keeper) CopyTo(ctx context.Context, to Keeper, user int64) error {
	if k.Server == nil && to.Server == nil {
		return nil // they came with the record
	}
	states, err := k.Live(ctx, user)
	if err != nil || len(states) == 0 {
		return err
	}
	if err := to.DB.Write(ctx, func(tx *sqldb.Tx) error { return InRecord(tx).Drop(ctx, user) }); err != nil {
		return err
	}
	return to.Write(ctx, func(store Store) error {
		for name, state := range states {
			session := to.Session(store, user, name)
			if session.TTL = state.Expires.Sub(session.Now); session.TTL <= 0 {
				continue
			}
			if _, err := session.Update(ctx, func(s *State) { *s = state }); err != nil {
				return err
			}
		}
		return nil
	})
}

// AddTurns adds a user's messages to their sessions in store.
func (k Keeper) AddTurns(ctx context.Context, store Store, user int64, episodes []memory.Episode) error {
	bySession := map[string][]memory.Episode{}
	for _, episode := range episodes {
		if episode.Session != "" {
			bySession[episode.Session] = append(bySession[episode.Session], episode)
		}
	}
	for name, turns := range bySession {
		_, err := k.Session(store, user, name).Update(ctx, func(s *State) { s.AddTurns(k.Turns, turns...) })
		if err != nil {
			return err
		}
	}
	return nil
}

// A Parked session is one that lies in the record although working memory is on
// a server: it began before the move, or got turns while the server was down.
type Parked struct {
	User  int64
	Name  string
	value []byte
}

// ListParked returns up to limit sessions from the record, expired ones too.
func ListParked(tx *sqldb.Tx, limit int) ([]Parked, error) {
	return sqldb.All(tx, sqldb.Fields(func(p *Parked) []any { return []any{&p.User, &p.Name, &p.value} }),
		`SELECT user_id, session, state FROM sessions ORDER BY user_id, session LIMIT ?`, limit)
}

// CountParked counts the sessions in the record.
func CountParked(tx *sqldb.Tx) (int, error) {
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM sessions`)
}

// MoveTo adds p's turns to its session in store, which keeps the limit latest.
// A session that store lacks gets all of p. Doing it twice changes nothing.
func (p Parked) MoveTo(ctx context.Context, store Store, now time.Time, limit int) error {
	parked, err := decode(p.value)
	if err != nil || !parked.Expires.After(now) {
		return err
	}
	session := Session{Store: store, User: p.User, Name: p.Name, Now: now}
	held, err := session.Load(ctx)
	if err != nil {
		return err
	}
	session.TTL = max(parked.Expires.Sub(now), held.Expires.Sub(now))
	_, err = session.Update(ctx, func(s *State) {
		if s.Expires.IsZero() {
			s.Task, s.Scratchpad = parked.Task, parked.Scratchpad
		}
		s.Turns = each.AppendNew(s.Turns, parked.Turns...)
		s.AddTurns(limit)
	})
	return err
}

// Remove deletes p from the record, unless it has changed since it was listed.
func (p Parked) Remove(tx *sqldb.Tx) error {
	return tx.Exec(`DELETE FROM sessions WHERE user_id = ? AND session = ? AND state = ?`, p.User, p.Name, p.value)
}
