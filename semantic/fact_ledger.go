package semantic

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Ledger holds one user's claims with their links and marks, from which a
// [View] works out the facts. The zero value is empty. Any number of goroutines
// may read it, but none while CatchUp runs.
type Ledger struct {
	epoch      int64
	claims     map[memory.Key][]*claim
	incoming   map[memory.Key][]*claim // the claims with a link into each message
	marks      map[memory.Key][]mark
	corrects   map[memory.Key][]memory.Key // from a correction to the messages that it marks
	inferences map[memory.Key][]inference
	ruled      map[memory.Key]bool                  // the messages with a rule or a pin
	hiding     map[memory.Key]bool                  // those with a request to forget
	stating    map[memory.Attribute]map[*claim]bool // all but remarks
	times      []int64                              // of every claim, in order
	bytes      int
}

// LoadLedger reads a user's whole ledger.
func LoadLedger(tx *sqldb.Tx, user journal.User) (*Ledger, error) {
	l := new(Ledger)
	return l, l.CatchUp(tx, journal.Delta{User: user})
}

// CatchUp drops the delta's keys and loads its rows.
func (l *Ledger) CatchUp(tx *sqldb.Tx, d journal.Delta) error {
	epoch, err := readEpoch(tx, d.User.ID)
	if err != nil || epoch == l.epoch {
		return err
	}
	if l.claims == nil {
		l.claims, l.incoming, l.marks = map[memory.Key][]*claim{}, map[memory.Key][]*claim{}, map[memory.Key][]mark{}
		l.corrects, l.inferences, l.ruled = map[memory.Key][]memory.Key{}, map[memory.Key][]inference{}, map[memory.Key]bool{}
		l.hiding, l.stating = map[memory.Key]bool{}, map[memory.Attribute]map[*claim]bool{}
	}
	for _, key := range d.Keys {
		l.remove(key)
	}
	err = changedClaims(tx, d, false, func(c *claim, _ reader.Meaning) { l.add(c) })
	if err == nil {
		err = l.loadInferences(tx, d)
	}
	if err == nil {
		err = l.loadMarks(tx, d)
	}
	slices.Sort(l.times)
	if err == nil {
		l.epoch = epoch
	}
	return err
}

// claimBytes is what a claim is reckoned to cost, besides its text.
const claimBytes = 520

func (l *Ledger) add(c *claim) {
	l.claims[c.key] = append(l.claims[c.key], c)
	l.times = append(l.times, c.at.UnixMicro())
	l.bytes += claimBytes + len(c.Text)
	for _, link := range c.links {
		l.incoming[link.to.key] = append(l.incoming[link.to.key], c)
	}
	if c.Kind != claims.Remark {
		if l.stating[c.topic()] == nil {
			l.stating[c.topic()] = map[*claim]bool{}
		}
		l.stating[c.topic()][c] = true
	}
	if c.Kind == memory.FactRule {
		l.ruled[c.key] = true
	}
	if c.Is(claims.Forgets) {
		l.hiding[c.key] = true
	}
}

func (l *Ledger) remove(key memory.Key) {
	for _, c := range l.claims[key] {
		i := l.before(c)
		l.times = slices.Delete(l.times, i, i+1)
		l.bytes -= claimBytes + len(c.Text)
		delete(l.stating[c.topic()], c)
		for _, link := range c.links {
			l.incoming[link.to.key] = slices.DeleteFunc(l.incoming[link.to.key], func(other *claim) bool { return other == c })
			if len(l.incoming[link.to.key]) == 0 {
				delete(l.incoming, link.to.key)
			}
		}
	}
	for _, m := range l.marks[key] {
		if m.by != 0 {
			l.corrects[m.by] = slices.DeleteFunc(l.corrects[m.by], func(other memory.Key) bool { return other == key })
		}
	}
	delete(l.claims, key)
	delete(l.marks, key)
	delete(l.inferences, key)
	delete(l.ruled, key)
	delete(l.hiding, key)
}

// before counts the claims that are earlier than c.
func (l *Ledger) before(c *claim) int {
	n, _ := slices.BinarySearch(l.times, c.at.UnixMicro())
	return n
}

// Bytes estimates the memory that l takes.
func (l *Ledger) Bytes() int { return l.bytes }

func (l *Ledger) find(id claimID) *claim {
	if all := l.claims[id.key]; id.n < len(all) && all[id.n].n == id.n {
		return all[id.n]
	}
	return nil
}

// projects returns "" and every project that has claims or inferences.
func (l *Ledger) projects() []string {
	set := map[string]bool{"": true}
	for _, all := range l.claims {
		set[all[0].project] = true
	}
	for _, all := range l.inferences {
		set[all[0].project] = true
	}
	return slices.Sorted(maps.Keys(set))
}

// topic is c's attribute, or what stands in the place of one in a commitment.
func (c *claim) topic() memory.Attribute {
	switch {
	case c.Kind != memory.FactCommitment:
		return c.Attribute
	case c.Is(claims.Done):
		return reader.Done
	}
	return reader.Promise
}

// id returns the id of the fact that c is the first source of. That of any
// later source finds the fact too, so an id outlives the arrival of older messages.
func (c *claim) id() string { return c.ref + "." + strconv.Itoa(c.n) }

// resolve returns the claim or inference that a fact's id names, or nil.
func (l *Ledger) resolve(id string) *claim {
	ref, _, _ := strings.Cut(id, ".")
	for _, all := range l.claims {
		if all[0].ref != ref {
			continue
		}
		if i := slices.IndexFunc(all, func(c *claim) bool { return c.id() == id }); i >= 0 {
			return all[i]
		}
	}
	for _, all := range l.inferences {
		if i := slices.IndexFunc(all, func(in inference) bool { return in.id() == id }); i >= 0 {
			return all[i].claim
		}
	}
	return nil
}

// Count is [Views.Count] without regard to the time.
func (l *Ledger) Count() (facts, open int) { return l.Views().Count() }

// Count returns how many facts about people hold, in any project, and how many
// of the assistant's commitments are open.
func (v Views) Count() (facts, open int) {
	v.eachOwn(func(f *fact) {
		switch {
		case !f.holds() || !f.listed():
		case f.kind != memory.FactCommitment:
			facts++
		case !f.done:
			open++
		}
	})
	return facts, open
}

// eachOwn calls fn for every fact once, as seen from the project that it was first said in.
func (v Views) eachOwn(fn func(*fact)) {
	l := v.ledger
	for _, all := range l.claims {
		for _, c := range all {
			if f := v.of(c).factOf(c); f.sources[0] == c {
				fn(f)
			}
		}
	}
	for _, all := range l.inferences {
		for _, in := range all {
			fn(v.of(in.claim).inferred(in))
		}
	}
}

// Lives is [Views.Lives] without regard to the time.
func (l *Ledger) Lives(fn func(from, until time.Time, holds bool)) { l.Views().Lives(fn) }

// Lives calls fn for each fact about a person, in any project and in no order,
// with when it began and, unless it holds, when it ended.
func (v Views) Lives(fn func(from, until time.Time, holds bool)) {
	v.eachOwn(func(f *fact) {
		if f.listed() && f.kind != memory.FactCommitment {
			fn(f.sources[0].at, f.until, f.holds())
		}
	})
}
