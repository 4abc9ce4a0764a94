package engine

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// Archive returns archived messages with their whole text: those that best match
// some words, or else all in order of arrival. A search reads the whole archive.
func (e *Engine) Archive(ctx context.Context, s memory.ArchiveSearch) (memory.Page[memory.Episode], error) {
	limit, err := pageSize(s.Paging)
	err = cmp.Or(err, valid.Text("text", s.Text, false, MaxTextBytes), valid.Name("project", s.Project, false), valid.Tags(s.Tags))
	from, badCursor := parseOffset(s.Cursor)
	if err = cmp.Or(err, badCursor); err != nil {
		return pageOf[memory.Episode](nil), err
	}
	return read(ctx, e, s.User, func(tx *sqldb.Tx, user journal.User) (memory.Page[memory.Episode], error) {
		return episodic.ArchivePage(tx, user, strings.TrimSpace(s.Text), from, limit, func(m memory.Episode) bool {
			return lists(memory.Listing{Project: s.Project, Tags: s.Tags}, m)
		})
	})
}

// parseOffset reads the cursor of a list that is paged by position.
func parseOffset(cursor string) (int, error) {
	offset, err := strconv.Atoi(cmp.Or(cursor, "0"))
	if err != nil || offset < 0 || offset > math.MaxInt32 {
		return 0, valid.Errorf("cursor", "it is not one that a page gave; leave it out to start again")
	}
	return offset, nil
}

// Restore brings archived messages back whole, and renews them so that the next
// sleep leaves them. An id of a message that is not archived is no error.
func (e *Engine) Restore(ctx context.Context, r memory.Restoration) (memory.Restored, error) {
	user, err := e.writer(ctx, r.User)
	if err != nil {
		return memory.Restored{}, err
	}
	if r.All == (len(r.IDs) > 0) {
		return memory.Restored{}, valid.Errorf("ids", "give either some ids or all, and not both")
	}
	return e.sleeper.Restore(ctx, user, r)
}
