package working

import (
	"context"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/store/sqldb"
)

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
		for _, turn := range parked.Turns {
			if !slices.Contains(s.Turns, turn) {
				s.Turns = append(s.Turns, turn)
			}
		}
		s.AddTurns(limit)
	})
	return err
}

// Remove deletes p from the record, unless it has changed since it was listed.
func (p Parked) Remove(tx *sqldb.Tx) error {
	return tx.Exec(`DELETE FROM sessions WHERE user_id = ? AND session = ? AND state = ?`, p.User, p.Name, p.value)
}
