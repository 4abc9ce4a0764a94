package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Archive returns archived messages with their whole text: those that best match
// some words, or else all in order of arrival. A search reads the whole archive.
func (e *Engine) Archive(ctx context.Context, s memory.ArchiveSearch) (memory.Page[memory.Episode], error) {
	page := pageOf[memory.Episode](nil)
	limit, err := pageSize(s.Paging)
	err = cmp.Or(err, checkText("text", s.Text, false, MaxTextBytes), checkName("project", s.Project, false), checkTags(s.Tags))
	if err != nil {
		return page, err
	}
	from, err := parseOffset(s.Cursor)
	if err != nil {
		return page, err
	}
	err = e.read(ctx, s.User, func(tx *sqldb.Tx, user journal.User) error {
		keys, err := episodic.SearchArchive(tx, user.ID, strings.TrimSpace(s.Text))
		for from < len(keys) && err == nil {
			chunk := keys[from:min(from+limit+1, len(keys))]
			var episodes map[memory.Key]memory.Episode
			episodes, err = episodic.ByKey(tx, user, chunk)
			for _, key := range chunk {
				if m, found := episodes[key]; found && lists(memory.Listing{Project: s.Project, Tags: s.Tags}, m) {
					if len(page.Items) == limit {
						page.Next = strconv.Itoa(from)
						return nil
					}
					page.Items = append(page.Items, m)
				}
				from++
			}
		}
		return err
	})
	return page, err
}

// parseOffset reads the cursor of a list that is paged by position.
func parseOffset(cursor string) (int, error) {
	offset, err := strconv.Atoi(cmp.Or(cursor, "0"))
	if err != nil || offset < 0 || offset > math.MaxInt32 {
		return 0, invalid("cursor", "it is not one that a page gave; leave it out to start again")
	}
	return offset, nil
}

// Restore brings archived messages back whole, and renews them so that the next
// sleep leaves them. An id of a message that is not archived is no error.
func (e *Engine) Restore(ctx context.Context, r memory.Restoration) (restored memory.Restored, err error) {
	if err := e.mayWrite(r.User); err != nil {
		return restored, err
	}
	if r.All == (len(r.IDs) > 0) {
		return restored, invalid("ids", "give either some ids or all, and not both")
	}
	var keys []memory.Key
	err = e.read(ctx, r.User, func(tx *sqldb.Tx, user journal.User) (err error) {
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
		err = e.write(ctx, r.User, func(w *journal.Write) (err error) {
			jobs, err = e.restore(w, chunk)
			for _, job := range jobs {
				if err == nil {
					_, err = consolidation.Reinforce(w, job.Key, memory.Reinforcement{Kind: memory.Unarchived, Time: e.now()}, e.now().Format(time.DateOnly))
				}
			}
			return err
		})
		if err == nil {
			restored.Restored, restored.Pending = restored.Restored+len(jobs), restored.Pending+e.encodeRestored(ctx, jobs)
		}
	}
	return restored, err
}

// findKeys returns the messages that ids name, and the ids that name none. A
// summary stands for the messages that it quotes.
func findKeys(tx *sqldb.Tx, user journal.User, field string, ids []string) (keys []memory.Key, missing []string, err error) {
	if len(ids) > maxPageSize {
		return nil, nil, memory.Errorf(memory.ErrTooLarge, field, "it has %d items, over the limit of %d; send fewer", len(ids), maxPageSize)
	}
	for _, id := range ids {
		if err := checkName(field, id, true); err != nil {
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
func (e *Engine) restore(w *journal.Write, keys []memory.Key) ([]episodic.Job, error) {
	fades, err := episodic.Fades(w.Tx, w.User.ID, keys)
	if err != nil || len(fades) == 0 {
		return nil, err
	}
	keys = slices.Sorted(maps.Keys(fades))
	return jobsOf(w.User.ID, keys), consolidation.Unfade(w, keys, nil, e.now().Add(encoder.LeaseTime))
}

// encodeRestored embeds what came back from the archive, and returns how many messages still lack vectors.
func (e *Engine) encodeRestored(ctx context.Context, jobs []episodic.Job) int {
	pending, failure := e.encoder.EncodeNow(ctx, jobs)
	e.warn(ctx, "encode what was restored, which is found by keyword meanwhile", failure)
	return pending
}

func jobsOf(user int64, keys []memory.Key) []episodic.Job {
	jobs := make([]episodic.Job, len(keys))
	for i, key := range slices.Sorted(slices.Values(keys)) {
		jobs[i] = episodic.Job{User: user, Key: key}
	}
	return jobs
}

func countSleep(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	gists, err := episodic.GistChars(tx, owners)
	if err != nil {
		return err
	}
	summaries, chars, err := semantic.CountSummaries(tx, owners)
	stats.Summaries, stats.ActiveChars = summaries, stats.ActiveChars+gists+chars
	return err
}

// checkSleep reads the user's whole archive, and follows every reference that sleep has made.
func (e *Engine) checkSleep(ctx context.Context, user journal.User) (problems []string, err error) {
	err = e.db.Read(ctx, func(tx *sqldb.Tx) error {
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
