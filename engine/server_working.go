package engine

import (
	"context"
	"time"

	"github.com/rem-rag/remrag/internal/outbox"
	"github.com/rem-rag/remrag/internal/servers"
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
