// Package mind holds the indexes of recent users. A package declares each of its
// indexes as a [Part], which is opened from its files or loaded from the record
// when first asked for, and then catches up from the user's sequence of changes.
package mind

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/jellydator/ttlcache/v3"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// A Part is one kind of index, of type *T.
type Part[T any] struct {
	// New returns an empty index. If it is nil, the zero T is one.
	New func() *T
	// CatchUp drops the delta's keys and loads its rows. It may be repeated after a failure.
	CatchUp func(*T, *sqldb.Tx, journal.Delta) error
	Bytes   func(*T) int

	// A part that can be kept in files has a name for them, and its whole content in
	// one Table. Opened, unless nil, follows when that has been replaced.
	File   string
	Table  func(*T) table.Stored
	Opened func(*T)
}

// Of returns the index in a mind that is held with p.
func (p *Part[T]) Of(m *Mind) *T { return m.indexes[p].(*T) }

// AnyPart is a [Part] of any type.
type AnyPart interface {
	empty() any
	catchUp(index any, tx *sqldb.Tx, d journal.Delta) error
	bytes(index any) int
	file() string
	table(index any) table.Stored
	open(index any, dir string, sums map[int64]table.Sum) (lost []int64)
}

func (p *Part[T]) empty() any {
	if p.New == nil {
		return new(T)
	}
	return p.New()
}

func (p *Part[T]) catchUp(index any, tx *sqldb.Tx, d journal.Delta) error {
	return p.CatchUp(index.(*T), tx, d)
}

func (p *Part[T]) bytes(index any) int { return p.Bytes(index.(*T)) }

func (p *Part[T]) file() string { return p.File }

func (p *Part[T]) table(index any) table.Stored { return p.Table(index.(*T)) }

func (p *Part[T]) open(index any, dir string, sums map[int64]table.Sum) (lost []int64) {
	lost = p.table(index).Open(dir, p.File, sums)
	if p.Opened != nil {
		p.Opened(index.(*T))
	}
	return lost
}

// A Mind is one user's indexes.
type Mind struct {
	mu      sync.RWMutex
	indexes map[AnyPart]any
	seen    map[AnyPart]int64 // the sequence number that each loaded part has reached
	opened  map[AnyPart]int64 // and that of the files which it stands on
	changes int               // counts the times that mu was locked to change an index
}

// Release ends a [Cache.Hold].
func (m *Mind) Release() { m.mu.RUnlock() }

// Aside runs slow, such as a call to a model or a server, and lets others change
// m meanwhile. The caller holds m before and after, and slow must not touch it.
// If m has changed, nothing that was taken from it before may be used again.
func (m *Mind) Aside(slow func()) (changed bool) {
	before := m.changes
	m.mu.RUnlock()
	defer func() {
		m.mu.RLock()
		changed = m.changes != before
	}()
	slow()
	return
}

func (m *Mind) behind(user journal.User, parts []AnyPart) bool {
	return slices.ContainsFunc(parts, func(p AnyPart) bool {
		seq, loaded := m.seen[p]
		return !loaded || seq < user.Seq
	})
}

// errSlow says that updating the files would be quicker than loading what they lack.
var errSlow = errors.New("the index files are far behind")

// catchUp returns errSlow only if mayRefuse is set, and never leaves a loaded part half changed for that.
func (c *Cache) catchUp(tx *sqldb.Tx, m *Mind, id int64, parts []AnyPart, mayRefuse bool) error {
	user, err := journal.Get(tx, id)
	if errors.Is(err, memory.ErrNotFound) {
		for _, p := range parts {
			m.indexes[p], m.seen[p] = p.empty(), 0
		}
		return nil
	}
	var files manifest
	if err == nil && c.hasFiles(user) {
		files, err = readManifest(tx, id)
	}
	if err != nil {
		return err
	}
	deltas := map[int64]journal.Delta{} // by where they start, which most parts share
	for _, p := range parts {
		filed, loaded, from := c.hasFiles(user) && slices.Contains(c.filed, p), m.seen[p] > 0, m.seen[p]
		missing := files.unlisted(user, p)
		whole := files.seq > 0 && (len(missing) == 0 || missing[0] == table.ShardOf(user.LastKey))
		// Newer files take the place of what has been loaded on top of the old ones.
		opens := filed && (!loaded || whole && files.seq > m.opened[p])
		if opens {
			from = cmp.Or(files.seq, user.Seq)
		}
		d, known := deltas[from]
		if !known {
			if d, err = journal.Since(tx, user, from); err != nil {
				return err
			}
			deltas[from] = d
		}
		if filed && mayRefuse && (opens && !whole || len(d.Keys) > slowLag) {
			return errSlow
		}
		if m.indexes[p] == nil || !loaded && !opens {
			m.indexes[p] = p.empty()
		}
		if opens {
			delete(m.seen, p) // until it is whole again
			lost := p.open(m.indexes[p], c.dirOf(id), files.sums[p.file()])
			if lost != nil && mayRefuse && !loaded {
				return errSlow
			}
			for _, shard := range append(missing, lost...) {
				err = cmp.Or(err, p.catchUp(m.indexes[p], tx, wholeShard(user, shard)))
			}
			m.opened[p] = files.seq
		}
		if err == nil && from < user.Seq {
			c.Note(user)
			err = p.catchUp(m.indexes[p], tx, d)
		}
		if err != nil {
			return err
		}
		m.seen[p] = user.Seq
	}
	return nil
}

// overhead is what an empty mind is reckoned to cost, in bytes.
const overhead = 4 << 10

// A Cache keeps the most recently used minds.
type Cache struct {
	db *sqldb.DB
	// mu keeps a mind that is being weighed from coming back after a Drop.
	mu     sync.Mutex
	byUser *ttlcache.Cache[int64, weighed]

	// These are set by UseFiles.
	dir   string
	filed []AnyPart
	warn  func(ctx context.Context, task string, err error)
	noted sync.Map // the ids of the users whom Keep is to look at
}

type weighed struct {
	mind  *Mind
	bytes int
}

// NewCache returns a cache of up to limit bytes. The latest mind stays even if larger.
func NewCache(db *sqldb.DB, limit int) *Cache {
	cost := func(item ttlcache.CostItem[int64, weighed]) uint64 { return uint64(min(item.Value.bytes, limit)) }
	return &Cache{db: db, byUser: ttlcache.New(ttlcache.WithMaxCost(uint64(limit), cost))}
}

// Hold returns the user's mind with these parts at least as new as user. The
// caller may read them until it calls Release. It must not be inside a
// transaction, nor hold a mind already, and waits for nothing slow but by [Mind.Aside].
func (c *Cache) Hold(ctx context.Context, user journal.User, parts ...AnyPart) (*Mind, error) {
	item, _ := c.byUser.GetOrSetFunc(user.ID, func() weighed {
		return weighed{mind: &Mind{indexes: map[AnyPart]any{}, seen: map[AnyPart]int64{}, opened: map[AnyPart]int64{}}}
	})
	m := item.Value().mind
	m.mu.RLock()
	if !m.behind(user, parts) {
		return m, nil
	}
	m.mu.RUnlock()
	if err := c.load(ctx, m, user, parts); err != nil {
		return nil, err
	}
	m.mu.RLock()
	return m, nil
}

func (c *Cache) load(ctx context.Context, m *Mind, user journal.User, parts []AnyPart) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.behind(user, parts) {
		return nil
	}
	m.changes++
	err := c.db.Read(ctx, func(tx *sqldb.Tx) error { return c.catchUp(tx, m, user.ID, parts, true) })
	if errors.Is(err, errSlow) {
		c.warn(ctx, "update a user's index files, so the record was read", c.update(ctx, user.ID, checking))
		err = c.db.Read(ctx, func(tx *sqldb.Tx) error { return c.catchUp(tx, m, user.ID, parts, false) })
	}
	bytes := overhead
	for p, index := range m.indexes {
		bytes += p.bytes(index)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if item := c.byUser.Get(user.ID); item != nil && item.Value().mind == m {
		c.byUser.Set(user.ID, weighed{m, bytes}, ttlcache.NoTTL)
	}
	return err
}

// Drop lets go of a user's mind.
func (c *Cache) Drop(user int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byUser.Delete(user)
}

// maxMemos bounds the users whom a [Memo] remembers.
const maxMemos = 100_000

// A Memo remembers a costly figure of each user until the version of its source
// changes. The zero version has the zero figure. The zero Memo is empty.
type Memo[V comparable, T any] struct {
	mu     sync.Mutex
	byUser map[int64]memo[V, T]
}

type memo[V comparable, T any] struct {
	version V
	figure  T
}

// Drop forgets a user's figure.
func (m *Memo[V, T]) Drop(user int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byUser, user)
}

// Get returns a user's figure at a version, and calls work if it does not know it.
func (m *Memo[V, T]) Get(user int64, version V, work func() (T, error)) (figure T, err error) {
	m.mu.Lock()
	known := m.byUser[user]
	m.mu.Unlock()
	if known.version == version {
		return known.figure, nil
	}
	if figure, err = work(); err != nil {
		return figure, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byUser == nil || len(m.byUser) > maxMemos {
		m.byUser = map[int64]memo[V, T]{}
	}
	m.byUser[user] = memo[V, T]{version, figure}
	return figure, nil
}
