package semantic

import (
	"sync"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Linker caches what it takes to compare new claims with one user's stored
// ones: pages of sketches, and whole claims for those that were near. Each is read
// when first needed. Only writers need it. The zero value is empty.
//
// A claim's link depends on the set of earlier claims alone, and a plan mends
// every link that its additions and removals affect. So the links are the same
// in whatever order messages come and go, but for the rare one that is not
// among the [maxJudged] nearest claims at both of its ends, or lies beyond the [horizon].
type Linker struct {
	mu          sync.Mutex
	user, epoch int64
	pages       []*page // by number; nil until it is read
	whole       map[memory.Key][]*linkable
}

// maxWhole is how many messages' claims a linker keeps whole.
const maxWhole = 4 * horizon

// A linkable claim is ready to be judged.
type linkable struct {
	*claim
	prepared claims.Prepared
	topic    []int8
}

func newLinkable(c *claim, m reader.Meaning) *linkable {
	return &linkable{c, claims.Prepare(&c.Claim, c.key, c.speaker, m.Traits), m.Topic}
}

// readLinkable returns the claims of a range of messages.
func readLinkable(tx *sqldb.Tx, user int64, first, last memory.Key) (all []*linkable, err error) {
	err = readClaims(tx, `user_id = ? AND key BETWEEN ? AND ?`, []any{user, first, last}, true, func(c *claim, m reader.Meaning) {
		all = append(all, newLinkable(c, m))
	})
	return all, err
}

// CatchUp drops what the delta outdates. It reads the claims that changed, since the next are likely to be near them.
func (l *Linker) CatchUp(tx *sqldb.Tx, d journal.Delta) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	epoch, err := readEpoch(tx, d.User.ID)
	if l.user = d.User.ID; err != nil || epoch == l.epoch {
		return err
	}
	pages, err := sqldb.Optional[int](tx, `SELECT page + 1 FROM claim_pages WHERE user_id = ? ORDER BY page DESC LIMIT 1`, l.user)
	if err != nil {
		return err
	}
	l.pages = append(l.pages, make([]*page, max(0, pages-len(l.pages)))...)
	if l.whole == nil || len(l.whole) > maxWhole {
		l.whole = map[memory.Key][]*linkable{}
	}
	for _, key := range d.Keys {
		if delete(l.whole, key); pageOf(key) < len(l.pages) {
			l.pages[pageOf(key)] = nil
		}
	}
	if d.Since > 0 && len(d.Keys) < horizon {
		err = changedClaims(tx, d, true, func(c *claim, m reader.Meaning) { l.whole[c.key] = append(l.whole[c.key], newLinkable(c, m)) })
	}
	if err == nil {
		l.epoch = epoch
	}
	return err
}

// claimsOf returns those of a message.
func (l *Linker) claimsOf(tx *sqldb.Tx, key memory.Key) ([]*linkable, error) {
	if l.whole[key] == nil {
		all, err := readLinkable(tx, l.user, key, key)
		if err != nil || l.whole == nil {
			return nil, err
		}
		l.whole[key] = all
	}
	return l.whole[key], nil
}

// page returns the one with a number, which is empty if there is none.
func (l *Linker) page(tx *sqldb.Tx, number int) (*page, error) {
	if number < 0 || number >= len(l.pages) {
		return &page{}, nil
	}
	if l.pages[number] == nil {
		p, err := readPage(tx, l.user, number)
		if err != nil {
			return &page{}, err
		}
		l.pages[number] = p
	}
	return l.pages[number], nil
}

// Bytes estimates the memory that l takes.
func (l *Linker) Bytes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	bytes := 1000 * len(l.whole)
	for _, p := range l.pages {
		if p != nil {
			bytes += sketchBytes*len(p.rows) + p.topics.Bytes()
		}
	}
	return bytes
}
