package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/projects"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// A batch of an import is small enough to keep other writers waiting only briefly.
const (
	importBatch      = 1000
	importBatchBytes = 2 << 20
)

// Import checks all of source and then, unless this is a dry run, stores it in
// batches.
func (s *Store) Import(ctx context.Context, source *importer.Source, request memory.Import) (memory.Imported, error) {
	reader, err := importer.NewReader(source, importer.Options{
		Zone: request.Zone, DateOrder: request.DateOrder, MaxText: valid.MaxTextBytes, Foreign: request.Foreign, Project: request.Project,
	})
	if err != nil {
		return memory.Imported{}, err
	}
	for again := true; again; {
		check := s.newImportPass(request, false)
		checked, err := check.run(ctx, reader, "checking")
		if again = check.again; err != nil || request.DryRun && !again {
			return checked, err
		}
	}
	p := s.newImportPass(request, true)
	if _, err = p.run(ctx, reader, "importing"); err == nil {
		err = p.finish(ctx)
	} else if p.result.Added > 0 {
		err = fmt.Errorf("%w; %d messages are stored, and the same import will go on from there", err, p.result.Added)
	}
	return p.result, err
}

// An importPass goes once through the records: the first to check them, the second to store them.
type importPass struct {
	*Store
	request memory.Import
	storing bool
	result  memory.Imported
	// again is as in [importer.Summary].
	again bool

	batch      []importer.Record
	batchBytes int
	// storedBytes is the length of all text so far, and restored is set by the state in an export.
	storedBytes int
	restored    bool
	// untimed is the time of the next message that has none.
	untimed time.Time
	// texts holds a checksum of the text that each id came with, while checking.
	texts importer.Tally
	// named are the users that the records name.
	named map[string]bool
	// users are those whom they are stored under, each with the length of their own words.
	users map[string]int
	// empty says of each user who has a Markdown page whether they had no memories before the first.
	empty    map[string]bool
	projects map[visit]string
}

func (s *Store) newImportPass(request memory.Import, storing bool) *importPass {
	return &importPass{
		Store: s, request: request, storing: storing, untimed: s.Now(), named: map[string]bool{}, empty: map[string]bool{},
		result: memory.Imported{Reasons: map[string]int{}, Redacted: memory.Redacted{}}, users: map[string]int{}, projects: map[visit]string{},
	}
}

func (p *importPass) run(ctx context.Context, reader *importer.Reader, task string) (memory.Imported, error) {
	summary, err := reader.Read(ctx, func(done, total int64) { p.Progress(task, done, total) },
		func(r importer.Record) error { return p.add(ctx, r) })
	if err == nil {
		err = p.endBatch(ctx)
	}
	p.again = summary.Again
	for reason, n := range summary.Skipped {
		p.skip(reason, n)
	}
	p.result.Formats, p.result.Warnings = summary.Formats, append(summary.Warnings, p.result.Warnings...)
	if len(p.result.Redacted) == 0 {
		p.result.Redacted = nil // as in a reply that went through JSON
	}
	if p.request.User != "" && len(p.named) > 1 {
		p.warn("the input names %d users, and all of it goes to %q", len(p.named), p.request.User)
	}
	return p.result, err
}

func (p *importPass) skip(reason string, n int) {
	if n > 0 {
		p.result.Skipped += n
		p.result.Reasons[reason] += n
	}
}

func (p *importPass) warn(format string, args ...any) {
	p.result.Warnings = append(p.result.Warnings, fmt.Sprintf(format, args...))
}

func (p *importPass) add(ctx context.Context, r importer.Record) error {
	m := &r.Message
	if m.User != "" {
		p.named[m.User] = true
	}
	if m.User = cmp.Or(p.request.User, m.User, p.DefaultUser); strings.TrimSpace(m.User) == "" {
		return valid.Errorf("user", "it is blank; say whose memories these are, as with --user")
	}
	if err := p.MayWrite(m.User); err != nil {
		return err
	}
	p.users[m.User] += ownBytes(*m)
	if r.Kind != "" {
		if err := p.endBatch(ctx); err != nil {
			return err
		}
		if r.Kind == importer.PageKind {
			return p.importPage(ctx, r)
		}
		return p.restore(ctx, r)
	}
	if wanted, err := p.prepare(ctx, &r); err != nil || !wanted {
		return err
	}
	p.batch, p.batchBytes = append(p.batch, r), p.batchBytes+len(m.Text)
	if len(p.batch) < importBatch && p.batchBytes < importBatchBytes {
		return nil
	}
	return p.endBatch(ctx)
}

// ownBytes is the length of a message that may hold statements of its user's.
func ownBytes(m memory.Message) int {
	if m.Role == "" || m.Role == memory.RoleUser || m.Origin != "" {
		return len(m.Text)
	}
	return 0
}

// prepare makes a record's message what the store would keep, and reports whether that is anything.
func (p *importPass) prepare(ctx context.Context, r *importer.Record) (wanted bool, err error) {
	m := &r.Message
	if r.Folder.Path != "" {
		if m.Project, err = p.projectOf(ctx, visit{m.User, r.Folder}); err != nil {
			return false, err
		}
	}
	m.Project = cmp.Or(m.Project, p.request.Project)
	m.Tags = each.AppendNew(slices.Clip(m.Tags), p.request.Tags...)
	if m.Time.IsZero() {
		m.Time, p.untimed = p.untimed, p.untimed.Add(time.Microsecond)
	}
	if err := valid.Message(*m); err != nil {
		return false, err
	}
	if m.Ephemeral {
		p.skip("ephemeral message", 1)
		return false, nil
	}
	reason, private := "pasted memory block", p.result.Redacted[redact.Private]
	if *m, err = p.Clean(*m, p.result.Redacted); err != nil {
		return false, err
	}
	if p.result.Redacted[redact.Private] > private {
		reason = "private message"
	}
	if m.Text == "" {
		p.skip(reason, 1)
		return false, nil
	}
	if p.storing || r.Clash != importer.Refuse {
		return true, nil
	}
	earlier, sum := p.texts.Slot(m.User, m.ID), crc32.ChecksumIEEE([]byte(m.Text))|1
	switch *earlier {
	case 0:
		*earlier = sum
		return true, nil
	case sum:
		p.result.Duplicates++
		return false, nil
	}
	return false, memory.Errorf(memory.ErrConflict, "id", "%.80q stands on an earlier line with another text; give each message its own id", m.ID)
}

// endBatch counts the waiting records, and stores those that are new.
func (p *importPass) endBatch(ctx context.Context) error {
	if len(p.batch) == 0 {
		return nil
	}
	var fresh, changed []memory.Message
	err := p.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		fresh, changed, err = p.sortOut(tx)
		return err
	})
	p.batch, p.batchBytes, p.storedBytes = p.batch[:0], 0, p.storedBytes+p.batchBytes
	if err != nil {
		return err
	}
	if p.result.Corrected += len(changed); !p.storing {
		p.result.Added += len(fresh)
		return nil
	}
	if len(fresh) > 0 {
		// An export says only after its messages what an LLM has read of them.
		if err := p.Encoder.RestSecondReader(ctx, time.Minute); err != nil {
			return err
		}
		receipt, err := p.Append(ctx, fresh)
		if err != nil {
			return err
		}
		p.result.Added += receipt.Added
		p.result.Duplicates += receipt.Duplicates
		p.skip(skippedOff, receipt.Skipped)
		p.result.Warnings = each.AppendNew(p.result.Warnings, receipt.Warnings...)
	}
	return each.Try(changed, func(m memory.Message) error {
		_, err := p.Correct(ctx, memory.Correction{Item: memory.Item{User: m.User, ID: m.ID}, Text: m.Text, Tags: m.Tags, Metadata: m.Metadata})
		return err
	})
}

const skippedOff = "user whose memory is switched off"

// sortOut returns the batch's messages that are new, and those that correct a stored one.
func (p *importPass) sortOut(tx *sqldb.Tx) (fresh, changed []memory.Message, err error) {
	var user journal.User
	var off bool
	var excluded []string
	inBatch := map[memory.Item]bool{}
	for _, r := range p.batch {
		m := r.Message
		if m.User != user.Name {
			if user, err = journal.Lookup(tx, p.Tenant, m.User); err == nil {
				off, err = journal.SwitchedOff(tx, p.Tenant, m.User)
			}
			if err == nil {
				excluded, err = projects.Names(tx, user.ID, true)
			}
			if err != nil {
				return nil, nil, err
			}
		}
		if off {
			p.skip(skippedOff, 1)
			continue
		}
		if slices.Contains(excluded, m.Project) {
			p.skip("message of an excluded project", 1)
			continue
		}
		item := memory.Item{User: m.User, ID: m.ID}
		known := inBatch[item]
		if inBatch[item] = true; !known && user.ID != 0 {
			known, err = episodic.Known(tx, user, m)
		}
		switch clash := errors.Is(err, memory.ErrConflict); {
		case clash && r.Clash == importer.Correct:
			changed = append(changed, m)
		case err != nil && (!clash || r.Clash == importer.Refuse):
			return nil, nil, r.Blame(err)
		case known:
			p.result.Duplicates++
		default:
			fresh = append(fresh, m)
		}
		err = nil
	}
	return fresh, changed, nil
}

// importSleepBytes is the most text that an import ends by sleeping on.
const importSleepBytes = 16 << 20

// Past either size, encoding takes many minutes, and an import encodes a user's messages only if told to wait.
const (
	importEncodeMessages = 120_000
	importEncodeOwnBytes = 16 << 20
)

// finish does the work that the new messages bring, or leaves it to the
// workers, and counts what still waits.
func (p *importPass) finish(ctx context.Context) error {
	users, err := each.TryMap(slices.Sorted(maps.Keys(p.users)), func(name string) (journal.User, error) {
		user, _, err := p.lookup(ctx, name)
		return user, err
	})
	if err != nil {
		return err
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
			p.warn("%q has so much text that encoding it takes a long time, so it is only stored; "+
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
