package consolidation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// purge erases what is past a retention period, and returns how many messages
// that touched. A pass that is dated in the future cannot hasten it.
func (c *Consolidator) purge(ctx context.Context, user journal.User, o options) (int, error) {
	if c.Retention == 0 && c.ArchiveRetention == 0 {
		return 0, nil
	}
	now := c.Now()
	if o.now.Before(now) {
		now = o.now
	}
	var old, faded []memory.Key
	err := c.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		old, faded, err = c.expired(tx, user, now)
		return err
	})
	if err != nil || o.dryRun || len(old)+len(faded) == 0 {
		return len(old) + len(faded), err
	}
	for _, work := range []struct {
		keys  []memory.Key
		erase func(*journal.Write, []memory.Key) error
	}{{faded, c.purgeArchived}, {old, c.Encoder.EraseMessages}} {
		for keys := range slices.Chunk(work.keys, stageChunk) {
			err := journal.Step(ctx, c.DB, user.ID, func(w *journal.Write) error { return work.erase(w, keys) })
			if err != nil && !errors.Is(err, memory.ErrNotFound) {
				return 0, err
			}
		}
	}
	c.Tasks.Warn(ctx, "finish erasing from record", c.DB.Scrub(ctx))
	return len(old) + len(faded), nil
}

// expired returns the messages that are too old to keep, and the others whose archived text is.
func (c *Consolidator) expired(tx *sqldb.Tx, user journal.User, now time.Time) (old, faded []memory.Key, err error) {
	if period := c.Retention; period > 0 {
		if old, err = episodic.SaidBefore(tx, user.ID, now.Add(-period)); err != nil {
			return nil, nil, err
		}
	}
	if period := c.ArchiveRetention; period > 0 {
		faded, err = episodic.FadedBefore(tx, user.ID, now.Add(-period))
	}
	return old, slices.DeleteFunc(faded, func(key memory.Key) bool {
		_, isOld := slices.BinarySearch(old, key)
		return isOld
	}), err
}

// purgeArchived erases archived text. A message with active text is from then
// on just that, and is encoded again.
func (c *Consolidator) purgeArchived(w *journal.Write, keys []memory.Key) error {
	fades, err := episodic.Fades(w.Tx, w.User.ID, keys)
	if err != nil {
		return err
	}
	episodes, err := episodic.Several(w.Tx, w.User, keys)
	if err != nil {
		return err
	}
	var gone, shortened []memory.Key
	for _, m := range episodes {
		fade, archived := fades[m.Key]
		switch {
		case !archived: // restored meanwhile
		case len(fade.Kept) == 0:
			gone = append(gone, m.Key)
		case !fade.Kept.Fits(m.Text):
			return episodic.ErrMisfit
		default:
			shortened = append(shortened, m.Key)
			if err := episodic.Truncate(w, m.Key, fade.Kept.Text(m.Text)); err != nil {
				return err
			}
		}
	}
	return cmp.Or(
		c.Encoder.DropDerived(w, shortened...),
		episodic.Enqueue(w, c.Now(), shortened...),
		unstage(w),
		c.Encoder.EraseMessages(w, gone),
	)
}
