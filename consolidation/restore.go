package consolidation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Restore brings archived messages back whole, and renews them so that the next sleep leaves them.
func (c *Consolidator) Restore(ctx context.Context, user journal.User, r memory.Restoration) (restored memory.Restored, err error) {
	var keys []memory.Key
	err = c.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if r.All {
			keys, err = episodic.SearchArchive(tx, user.ID, "")
		} else {
			keys, restored.Missing, err = findKeys(tx, user, "ids", r.IDs)
		}
		return err
	})
	for chunk := range slices.Chunk(keys, stageChunk) {
		if err != nil {
			break
		}
		var jobs []episodic.Job
		err = c.write(ctx, user, func(w *journal.Write) (err error) {
			jobs, err = c.restore(w, chunk)
			for _, job := range jobs {
				if err == nil {
					_, err = Reinforce(w, job.Key, memory.Reinforcement{Kind: memory.Unarchived, Time: c.Now()}, c.Now().Format(time.DateOnly))
				}
			}
			return err
		})
		if err == nil {
			restored.Restored, restored.Pending = restored.Restored+len(jobs), restored.Pending+c.encodeRestored(ctx, jobs)
		}
	}
	return restored, err
}

// maxIDs bounds the ids of one request.
const maxIDs = 1000

// findKeys returns the messages that ids name, and the ids that name none. A
// summary stands for the messages that it quotes.
func findKeys(tx *sqldb.Tx, user journal.User, field string, ids []string) (keys []memory.Key, missing []string, err error) {
	if len(ids) > maxIDs {
		return nil, nil, memory.Errorf(memory.ErrTooLarge, field, "it has %d items, over the limit of %d; send fewer", len(ids), maxIDs)
	}
	for _, id := range ids {
		if err := valid.Name(field, id, true); err != nil {
			return nil, nil, err
		}
		m, err := episodic.Find(tx, user, id)
		summary := semantic.Summary{Quotes: []semantic.Quote{{Source: m.Key}}}
		if errors.Is(err, memory.ErrNotFound) {
			summary, err = semantic.FindSummary(tx, user.ID, id)
		}
		if errors.Is(err, memory.ErrNotFound) {
			missing = append(missing, id)
		} else if err != nil {
			return nil, nil, err
		}
		for _, q := range summary.Quotes {
			if !slices.Contains(keys, q.Source) {
				keys = append(keys, q.Source)
			}
		}
	}
	return keys, missing, nil
}

// restore brings back those of keys that are archived, and leases their encoding to the caller.
func (c *Consolidator) restore(w *journal.Write, keys []memory.Key) ([]episodic.Job, error) {
	fades, err := episodic.Fades(w.Tx, w.User.ID, keys)
	if err != nil || len(fades) == 0 {
		return nil, err
	}
	keys = slices.Sorted(maps.Keys(fades))
	return jobsOf(w.User.ID, keys), unfade(w, keys, nil, c.Encoder.LeaseEnd())
}

// encodeRestored embeds what came back from the archive, and returns how many messages still lack vectors.
func (c *Consolidator) encodeRestored(ctx context.Context, jobs []episodic.Job) int {
	pending, failure := c.Encoder.EncodeNow(ctx, jobs)
	c.Tasks.Warn(ctx, "encode what was restored, which is found by keyword meanwhile", failure)
	return pending
}

func jobsOf(user int64, keys []memory.Key) []episodic.Job {
	return each.Map(slices.Sorted(slices.Values(keys)), func(key memory.Key) episodic.Job { return episodic.Job{User: user, Key: key} })
}
