package consolidation

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/feed"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/webhook"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/working"
)

// A Consolidator runs sleep for a store, and keeps what sleep goes by: feedback,
// strengths and the archive. It checks no access, and no request.
type Consolidator struct {
	Settings
	DB       *sqldb.DB
	Minds    *mind.Cache
	Sessions working.Keeper
	Encoder  Encoder
	Index    Index
	Servers  *feed.Servers
	// Embedder and LLM may be nil. ReadSecond goes with LLM, and does all that a user's messages want of it.
	ReadSecond func(ctx context.Context, user int64) (SecondReading, error)
	Embedder   *embed.Guarded
	LLM        *llm.Client
	Redactor   *redact.Redactor
	Receivers  []webhook.Receiver
	Tasks      *background.Tasks
	Now        func() time.Time

	// started is set once workers run the passes that nobody asked for.
	started bool
	mu      sync.Mutex
	// writers are the users who have written since sleepDue last looked.
	writers map[int64]bool
	// measured is the last of [Consolidator.peopleShare].
	measured atomic.Pointer[measurement]
}

// Settings are those of engine.Sleep, with the defaults filled in.
type Settings struct {
	Every                              int
	Quiet, ArchiveRetention, Retention time.Duration
}

// An Encoder makes and drops what is derived from messages.
type Encoder interface {
	// Encode takes jobs to the indexes. What the embedder fails on goes without vectors.
	Encode(context.Context, []episodic.Job) error
	// EncodeNow is Encode that also says how many jobs are left, and why.
	EncodeNow(context.Context, []episodic.Job) (pending int, err error)
	// LeaseEnd is until when workers should leave alone what the caller is about to encode.
	LeaseEnd() time.Time
	// ClaimModel refuses a write of vectors from another model than the store's.
	ClaimModel(*sqldb.Tx) error
	DropDerived(*journal.Write, ...memory.Key) error
	EraseMessages(*journal.Write, []memory.Key) error
}

// An Index is the keyword index of each user.
type Index interface {
	// CountHolders gives each stem in a map the number of indexed memories that hold it, and returns the number of all.
	CountHolders(context.Context, journal.User, map[string]int) (indexed int, err error)
	// Messages returns all of a user's, each with its active text.
	Messages(context.Context, journal.User) ([]memory.Episode, error)
}

// deliver returns a warning if a server is behind.
func (c *Consolidator) deliver(ctx context.Context, user int64) (warnings []string) {
	if _, err := c.Servers.Deliver(ctx, user); err != nil {
		return []string{"done, and seen by queries, but not yet on every server: " + err.Error()}
	}
	return nil
}

// write runs fn as the next step of a user, who is created if needed.
func (c *Consolidator) write(ctx context.Context, user journal.User, fn func(*journal.Write) error) error {
	return journal.StepNamed(ctx, c.DB, user.Tenant, user.Name, fn)
}

var (
	errStale    = errors.New("the user's memories changed meanwhile")
	errUserGone = errors.New("the user was forgotten")
)

// writeUnlessErased runs fn as the next step of a user. It fails with errStale if text was
// erased, corrected or restored since user was read, as the caller may hold that text.
func (c *Consolidator) writeUnlessErased(ctx context.Context, user journal.User, fn func(*journal.Write) error) error {
	return c.DB.Write(ctx, func(tx *sqldb.Tx) error {
		w, err := journal.Begin(tx, user.ID)
		switch {
		case errors.Is(err, memory.ErrNotFound):
			return errUserGone
		case err != nil:
			return err
		case w.User.Erasures != user.Erasures:
			return errStale
		}
		return fn(w)
	})
}

// tryLock makes the caller the only one to change a user by sleep, in any process. unlock is nil if there is another.
func (c *Consolidator) tryLock(ctx context.Context, user journal.User) (unlock func(), err error) {
	return c.DB.TryLock(ctx, lockOf(user))
}

// Lock waits until no other pass, undoing or fold of the user runs, and keeps them off.
func (c *Consolidator) Lock(ctx context.Context, user journal.User) (unlock func(), err error) {
	return c.DB.Lock(ctx, lockOf(user))
}

func lockOf(user journal.User) string { return "sleep " + strconv.FormatInt(user.ID, 10) }
