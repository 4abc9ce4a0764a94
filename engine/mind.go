package engine

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/semantic"
)

// A mind is one user's indexes, held in memory. Each part is loaded when first
// asked for, and then catches up from the user's sequence of changes.
type mind struct {
	mu   sync.RWMutex
	seen map[*part]int64 // the sequence number that each loaded part has reached

	index   *retrieval.Index
	vectors *semantic.Scan
	facts   *semantic.Ledger
	linker  *semantic.Linker

	usage     *consolidation.Usage
	summaries map[memory.Key]semantic.Summary // loaded with index

	graph        *graphmem.Index
	associations graphmem.Associations
	procedures   *procedural.Book
}

// A part is one index of a mind.
type part struct {
	// reset makes the part empty.
	reset func(*mind)
	// catchUp drops the delta's keys and loads its rows. It may be repeated after a failure.
	catchUp func(*mind, *sqldb.Tx, journal.Delta) error
	bytes   func(*mind) int
}

// loadChunk is how many messages are analysed together while an index loads.
const loadChunk = 4096

var wordsPart = &part{
	reset: func(m *mind) { m.index = retrieval.NewIndex() },
	bytes: func(m *mind) int { return m.index.Bytes() },
	catchUp: func(m *mind, tx *sqldb.Tx, d journal.Delta) error {
		m.index.Remove(d.Keys...)
		gists, err := episodic.ChangedGists(tx, d)
		if err != nil {
			return err
		}
		var docs []retrieval.Doc
		err = episodic.Changed(tx, d, func(e memory.Episode) {
			e.Metadata = nil
			if docs = append(docs, retrieval.Doc{Episode: e, Layer: memory.LayerEpisodic, Gist: gists[e.Key]}); len(docs) == loadChunk {
				m.index.Put(docs...)
				docs = docs[:0]
			}
		})
		if m.index.Put(docs...); err != nil {
			return err
		}
		return m.putSummaries(tx, d)
	},
}

var vectorsPart = &part{
	reset: func(m *mind) { m.vectors = new(semantic.Scan) },
	bytes: func(m *mind) int { return m.vectors.Bytes() },
	catchUp: func(m *mind, tx *sqldb.Tx, d journal.Delta) error {
		m.vectors.Remove(d.Keys...)
		return semantic.ChangedEncodings(tx, d, m.vectors.Put)
	},
}

// hold returns the user's mind with these parts at least as new as user. The
// caller may read them until it calls release. It must not be inside a
// transaction, nor hold a mind already.
func (e *Engine) hold(ctx context.Context, user journal.User, parts ...*part) (*mind, error) {
	m := e.minds.get(user.ID)
	m.mu.RLock()
	if !m.behind(user, parts) {
		return m, nil
	}
	m.mu.RUnlock()
	if err := e.catchUp(ctx, m, user, parts); err != nil {
		return nil, err
	}
	m.mu.RLock()
	return m, nil
}

func (m *mind) release() { m.mu.RUnlock() }

func (m *mind) behind(user journal.User, parts []*part) bool {
	return slices.ContainsFunc(parts, func(p *part) bool {
		seq, loaded := m.seen[p]
		return !loaded || seq < user.Seq
	})
}

func (e *Engine) catchUp(ctx context.Context, m *mind, user journal.User, parts []*part) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.behind(user, parts) {
		return nil
	}
	err := e.db.Read(ctx, func(tx *sqldb.Tx) error {
		latest, err := journal.Get(tx, user.ID)
		gone := errors.Is(err, memory.ErrNotFound)
		if err != nil && !gone {
			return err
		}
		for _, p := range parts {
			if gone || m.seen[p] == 0 {
				p.reset(m)
			}
			if !gone && m.seen[p] < latest.Seq {
				delta, err := journal.Since(tx, latest, m.seen[p])
				if err == nil {
					err = p.catchUp(m, tx, delta)
				}
				if err != nil {
					return err
				}
			}
			m.seen[p] = latest.Seq
		}
		return nil
	})
	size := mindOverhead
	for p := range m.seen {
		size += p.bytes(m)
	}
	e.minds.resize(user.ID, size)
	return err
}

// mindOverhead is what an empty mind is reckoned to cost.
const mindOverhead = 4 << 10

// A mindCache keeps the most recently used minds, up to limit bytes.
type mindCache struct {
	limit int

	mu     sync.Mutex
	byUser map[int64]*list.Element
	recent list.List // of *cachedMind, latest first
	bytes  int
}

type cachedMind struct {
	user  int64
	mind  *mind
	bytes int
}

func (c *mindCache) get(user int64) *mind {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element, ok := c.byUser[user]; ok {
		c.recent.MoveToFront(element)
		return element.Value.(*cachedMind).mind
	}
	if c.byUser == nil {
		c.byUser = map[int64]*list.Element{}
	}
	m := &mind{seen: map[*part]int64{}}
	c.byUser[user] = c.recent.PushFront(&cachedMind{user: user, mind: m})
	return m
}

func (c *mindCache) resize(user int64, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.byUser[user]
	if !ok {
		return
	}
	cached := element.Value.(*cachedMind)
	c.bytes += bytes - cached.bytes
	cached.bytes = bytes
	c.recent.MoveToFront(element)
	for c.bytes > c.limit && c.recent.Len() > 1 {
		c.remove(c.recent.Back())
	}
}

func (c *mindCache) drop(user int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element, ok := c.byUser[user]; ok {
		c.remove(element)
	}
}

func (c *mindCache) remove(element *list.Element) {
	cached := c.recent.Remove(element).(*cachedMind)
	c.bytes -= cached.bytes
	delete(c.byUser, cached.user)
}
