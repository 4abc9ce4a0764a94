package feed

import (
	"cmp"
	"context"
	"time"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/servers"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/working"
)

// guardedStore gives each call to a server of working memory a deadline.
type guardedStore struct {
	store working.Store
	link  *servers.Link
}

func (g guardedStore) Load(ctx context.Context, user int64, session string, now time.Time) (value []byte, err error) {
	err = g.link.Quick(ctx, func(ctx context.Context) (err error) {
		value, err = g.store.Load(ctx, user, session, now)
		return err
	})
	return value, err
}

func (g guardedStore) Update(ctx context.Context, user int64, session string, now time.Time, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	return g.link.Quick(ctx, func(ctx context.Context) error { return g.store.Update(ctx, user, session, now, ttl, change) })
}

func (g guardedStore) Sessions(ctx context.Context, user int64, now time.Time) (names []string, err error) {
	err = g.link.Quick(ctx, func(ctx context.Context) (err error) {
		names, err = g.store.Sessions(ctx, user, now)
		return err
	})
	return names, err
}

func (g guardedStore) Drop(ctx context.Context, user int64) error {
	return g.link.Quick(ctx, func(ctx context.Context) error { return g.store.Drop(ctx, user) })
}

// workingServer is a server of working memory as the outbox sees it.
type workingServer struct{ working.Store }

// State asks for a session of user 0, who is nobody, to learn whether the server answers.
func (s workingServer) State(ctx context.Context) (outbox.State, error) {
	_, err := s.Load(ctx, 0, "", time.Time{})
	return outbox.Present, err
}

// SendTurns adds stored messages to their sessions on the server. If that fails it
// parks them in the record, from where they are sent on later. lost says why even that failed.
func (s *Servers) SendTurns(ctx context.Context, byUser map[int64][]memory.Episode) (failure, lost error) {
	for user, episodes := range byUser {
		err := s.Sessions.AddTurns(ctx, s.Sessions.Server, user, episodes)
		if err == nil {
			continue
		}
		failure = err
		lost = cmp.Or(lost, journal.Step(ctx, s.db, user, func(w *journal.Write) error {
			return s.Sessions.AddTurns(ctx, working.InRecord(w.Tx), user, episodes)
		}))
	}
	return failure, lost
}

// sendParked moves the sessions that lie in the record to the server, for as long as more says.
func (s *Servers) sendParked(ctx context.Context, more func() bool) error {
	for more() {
		sessions, err := sqldb.Read(ctx, s.db, func(tx *sqldb.Tx) ([]working.Parked, error) { return working.ListParked(tx, 100) })
		if err != nil || len(sessions) == 0 {
			return err
		}
		for _, parked := range sessions {
			if err := parked.MoveTo(ctx, s.Sessions.Server, s.Sessions.Now(), s.Sessions.Turns); err != nil {
				return err
			}
			if err := s.db.Write(ctx, parked.Remove); err != nil {
				return err
			}
		}
	}
	return nil
}
