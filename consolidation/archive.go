package consolidation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// readMemories returns messages in order of arrival, with what the record knows of them.
func readMemories(tx *sqldb.Tx, user journal.User, keys []memory.Key) ([]*Memory, error) {
	episodes, err := episodic.Several(tx, user, keys)
	if err != nil {
		return nil, err
	}
	fades, err := episodic.Fades(tx, user.ID, keys)
	if err != nil {
		return nil, err
	}
	passages, err := semantic.PassagesOf(tx, user.ID, keys)
	if err != nil {
		return nil, err
	}
	scores, err := readScores(tx, user.ID, keys)
	if err != nil {
		return nil, err
	}
	memories := make([]*Memory, len(episodes))
	for i, episode := range episodes {
		episode.Metadata = nil
		m := &Memory{Episode: episode, Kept: episodic.All(episode.Text), Passages: passages[episode.Key], score: scores[episode.Key]}
		if fade, faded := fades[m.Key]; faded {
			if !fade.Kept.Fits(m.Text) {
				return nil, episodic.ErrMisfit
			}
			m.Kept, m.Gist, m.Faint, m.Passages = fade.Kept, fade.Gist, fade.Faint, fade.Kept.Widen(m.Passages)
		}
		memories[i] = m
	}
	return memories, nil
}

// unfade gives archived messages back the text that their prior fades left, or
// else all of it, and queues them for the vectors that they then lack. A running
// pass begins again, since it counts on their copies in the archive.
func unfade(w *journal.Write, keys []memory.Key, priors []episodic.Fade, due time.Time) error {
	memories, err := readMemories(w.Tx, w.User, keys)
	if err != nil {
		return err
	}
	priorOf := each.By(priors, func(prior episodic.Fade) memory.Key { return prior.Key })
	var whole []memory.Key
	for _, m := range memories {
		prior, fadedBefore := priorOf[m.Key]
		if fadedBefore {
			err, m.Passages = episodic.SetFade(w, prior, m.Text), prior.Kept.Narrow(m.Passages)
		} else {
			err, whole = episodic.SetWhole(w, m.Key, m.Text), append(whole, m.Key)
		}
		if err := cmp.Or(err, semantic.SetPassages(w, m.Key, m.Passages), episodic.EnqueueForVectors(w, due, m.Key)); err != nil {
			return err
		}
	}
	return cmp.Or(episodic.DropCopies(w, whole), renew(w, keys), w.MarkErasure())
}

// Release takes messages out of the archive and of every summary, before they
// are corrected or erased. The first duplicate of each takes its place.
func Release(w *journal.Write, keys []memory.Key) error {
	if err := cmp.Or(w.MarkErasure(), episodic.DropCopies(w, keys), semantic.BlankSummaries(w, keys)); err != nil {
		return err
	}
	successors, err := episodic.Inherit(w, keys)
	if err != nil || len(successors) == 0 {
		return err
	}
	return unfade(w, successors, nil, time.UnixMicro(0))
}

// Archive gives messages the fades that they had in another store, whether or not they are encoded yet.
func Archive(w *journal.Write, fades map[memory.Key]episodic.Fade) error {
	memories, err := readMemories(w.Tx, w.User, slices.Sorted(maps.Keys(fades)))
	if err != nil || len(fades) == 0 {
		return err
	}
	texts, err := uncopied(w.Tx, w.User.ID, memories)
	if err != nil {
		return err
	}
	blocks, err := episodic.Pack(texts)
	if err != nil {
		return err
	}
	err = episodic.SaveBlocks(w, blocks)
	for _, m := range memories {
		fade := fades[m.Key]
		fade.Faint = semantic.Faint(fade.Kept.Lost(m.Passages))
		err = cmp.Or(err, episodic.SetFade(w, fade, m.Text), semantic.SetPassages(w, m.Key, fade.Kept.Narrow(m.Passages)))
	}
	return cmp.Or(err, w.MarkErasure()) // a pass that is running has not seen these copies, and must begin again
}

// uncopied returns the texts of those memories that have no copy in the archive.
func uncopied(tx *sqldb.Tx, user int64, memories []*Memory) (episodic.Texts, error) {
	texts := episodic.Texts{}
	for _, m := range memories {
		texts[m.Key] = m.Text
	}
	copied, err := episodic.Copied(tx, user, slices.Sorted(maps.Keys(texts)))
	for key := range copied {
		delete(texts, key)
	}
	return texts, err
}

// Count adds summaries and gists to stats.
func Count(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	gists, err := episodic.GistChars(tx, owners)
	if err != nil {
		return err
	}
	summaries, chars, err := semantic.CountSummaries(tx, owners)
	stats.Summaries, stats.ActiveChars = summaries, stats.ActiveChars+gists+chars
	return err
}

// CheckUser reads the user's whole archive, and follows every reference that sleep has made.
func (c *Consolidator) CheckUser(ctx context.Context, user journal.User) (problems []string, err error) {
	err = c.DB.Read(ctx, func(tx *sqldb.Tx) error {
		if problems, err = episodic.CheckArchive(tx, user); err != nil {
			return err
		}
		summaries, err := semantic.Summaries(tx, user)
		for _, s := range summaries {
			var n int
			if err == nil {
				n, err = episodic.CountOf(tx, user.ID, s.Sources)
			}
			if err == nil && n < len(s.Sources) {
				problems = append(problems, fmt.Sprintf("the summary %s cites missing messages; forget it", s.ID))
			}
		}
		return err
	})
	return problems, err
}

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
			keys = each.AppendNew(keys, q.Source)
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
	c.Tasks.Warn(ctx, "finish erasing from indexes", c.Minds.Scrub(ctx))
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
			kept := fade.Kept.Text(m.Text)
			if err := cmp.Or(episodic.Truncate(w, m.Key, kept), semantic.KeepFindings(w, m.Key, func(f reader.Finding) bool { return f.FitsIn(kept) })); err != nil {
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
