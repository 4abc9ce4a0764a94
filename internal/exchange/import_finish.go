package exchange

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/episodic"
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

// finish does the work that the new messages bring, or leaves it to the
// workers, and counts what still waits.
func (p *importPass) finish(ctx context.Context) error {
	var users []journal.User
	for _, name := range slices.Sorted(maps.Keys(p.users)) {
		user, _, err := p.lookup(ctx, name)
		if err != nil {
			return err
		}
		users = append(users, user)
	}
	p.Encoder.Wake()
	encoded, err := p.encodeUsers(ctx, users)
	if err != nil {
		return err
	}
	for _, user := range users {
		if p.restored && p.Sleeper.EmbedSummaries(ctx, user) != nil {
			p.warn("the embedder failed, so summaries are found by keyword until a later sleep")
		}
		if err := p.sleepAfter(ctx, user, encoded[user.ID]); err != nil {
			p.warn("stored, but the sleep that was due failed: %v", err)
		}
		n, err := p.waiting(ctx, user)
		if err != nil {
			return err
		}
		p.result.Pending += n
	}
	return nil
}

func (p *importPass) waiting(ctx context.Context, user journal.User) (int, error) {
	return sqldb.Read(ctx, p.DB, func(tx *sqldb.Tx) (int, error) { return episodic.Pending(tx, user.Owner(), p.Encoder.Stage()) })
}

// encodeUsers works off the backlog of those users whom the import waits for, and returns their ids.
func (p *importPass) encodeUsers(ctx context.Context, users []journal.User) (encoded map[int64]bool, err error) {
	if !p.request.Wait && (p.Encoder.HasWorker() || p.request.Defer) {
		return nil, nil
	}
	encoded, total := map[int64]bool{}, 0
	for _, user := range users {
		n, err := p.waiting(ctx, user)
		if err != nil {
			return nil, err
		}
		if !p.request.Wait && n > 0 && (n > importEncodeMessages || p.users[user.Name] > importEncodeOwnBytes) {
			p.warn("%q has so much text that encoding it takes much time and memory, so it is only stored; "+
				"`remrag serve` encodes it in the background, and this import with --wait does so now", user.Name)
			continue
		}
		encoded[user.ID], total = true, total+n
	}
	err = p.Encoder.FlushExcept(ctx, total, func(job episodic.Job) bool { return !encoded[job.User] })
	if errors.Is(err, memory.ErrUnavailable) {
		p.warn("stored, but %v", err)
		return encoded, nil
	}
	return encoded, err
}

// sleepAfter lets a user sleep who has enough new messages. An export is left
// as it was, and a very large import does not wait for its indexes to load.
func (p *importPass) sleepAfter(ctx context.Context, user journal.User, encoded bool) error {
	if p.restored || p.result.Added == 0 {
		return nil
	}
	if !encoded || p.storedBytes > importSleepBytes {
		p.Sleeper.NoteWrite(user.ID)
		return nil
	}
	return p.Sleeper.AfterWrite(ctx, user.ID)
}
