package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/exchange"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// importSleepBytes is the most text that an import ends by sleeping on.
const importSleepBytes = 16 << 20

// Encoding holds all of a user's statements in memory, and compares each new one
// with them. Past either size, an import encodes a user's messages only if told to wait.
const (
	importEncodeMessages = 120_000
	importEncodeOwnBytes = 16 << 20
)

// An importEnd follows an import that has stored its messages.
type importEnd struct {
	*Engine
	request memory.Import
	result  *exchange.Outcome
}

// finish does the work that the new messages bring, or leaves it to the
// workers, and counts what still waits.
func (p *importEnd) finish(ctx context.Context) error {
	var users []journal.User
	for _, name := range slices.Sorted(maps.Keys(p.result.OwnBytes)) {
		user, err := p.user(ctx, name)
		if err != nil {
			return err
		}
		users = append(users, user)
	}
	p.encoder.Wake()
	encoded, err := p.encodeUsers(ctx, users)
	if err != nil {
		return err
	}
	for _, user := range users {
		if p.result.Restored && p.embedSummaries(ctx, user) != nil {
			p.result.Warn("the embedder failed, so summaries are found by keyword until a later sleep")
		}
		if err := p.sleepAfter(ctx, user, encoded[user.ID]); err != nil {
			p.result.Warn("stored, but the sleep that was due failed: %v", err)
		}
		n, err := p.waiting(ctx, user)
		if err != nil {
			return err
		}
		p.result.Pending += n
	}
	return nil
}

func (p *importEnd) waiting(ctx context.Context, user journal.User) (n int, err error) {
	err = p.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		n, err = episodic.Pending(tx, journal.Owners{Tenant: user.Tenant, Name: user.Name}, p.encoder.Stage())
		return err
	})
	return n, err
}

// encodeUsers works off the backlog of those users whom the import waits for, and returns their ids.
func (p *importEnd) encodeUsers(ctx context.Context, users []journal.User) (encoded map[int64]bool, err error) {
	if !p.request.Wait && (p.encoder.HasWorker() || p.request.Defer) {
		return nil, nil
	}
	encoded, total := map[int64]bool{}, 0
	for _, user := range users {
		n, err := p.waiting(ctx, user)
		if err != nil {
			return nil, err
		}
		if !p.request.Wait && n > 0 && (n > importEncodeMessages || p.result.OwnBytes[user.Name] > importEncodeOwnBytes) {
			p.result.Warn("%q has so much text that encoding it takes much time and memory, so it is only stored; "+
				"`remrag serve` encodes it in the background, and this import with --wait does so now", user.Name)
			continue
		}
		encoded[user.ID], total = true, total+n
	}
	err = p.encoder.FlushExcept(ctx, total, func(job episodic.Job) bool { return !encoded[job.User] })
	if errors.Is(err, memory.ErrUnavailable) {
		p.result.Warn("stored, but %v", err)
		return encoded, nil
	}
	return encoded, err
}

// sleepAfter lets a user sleep who has enough new messages. An export is left
// as it was, and a very large import does not wait for its indexes to load.
func (p *importEnd) sleepAfter(ctx context.Context, user journal.User, encoded bool) error {
	if p.cfg.Sleep.Every < 0 || p.result.Restored || p.result.Added == 0 {
		return nil
	}
	if p.drowsy.add(user.ID); !p.cfg.ShortLived || !encoded || p.result.Bytes > importSleepBytes {
		return nil
	}
	return p.sleepDrowsy(ctx)
}
