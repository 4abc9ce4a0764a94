package semantic

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"sync"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// A Ledger holds one user's claims with their links and marks, from which a
// [View] works out the facts. The zero value is empty. Any number of goroutines
// may read it, but none while CatchUp runs.
type Ledger struct {
	// table has a record for each message's account. Its row counts the claims.
	table table.Table[int32]

	mu   sync.Mutex
	read readings
}

// readings is what has been read from the table since it last changed. It makes each claim one pointer.
type readings struct {
	accounts map[memory.Key]*account
	posted   map[posting][]*account
	times    []int64 // of every claim, in order
}

// An account is all that the ledger holds of one message.
type account struct {
	key        memory.Key
	claims     []*claim
	inferences []inference
	marks      []mark
	// verdicts are the marks that a second reader made. All others are by hand.
	verdicts []mark
	// alone is set if no mark or link joins its claims to any other, but for open doubts.
	alone bool
}

var noAccount account

// A posting is a term that finds accounts: a role, and the message that it concerns, if any.
type posting struct {
	role string
	key  memory.Key
}

func (p posting) term() string { return p.role + strconv.FormatInt(int64(p.key), 36) }

// The roles of an account.
const (
	linksTo     = "l"
	joins       = "j" // by a link that is more than a doubt, or by a verdict on one, from either end
	correctedBy = "c"
	hasRule     = "r" // or has a pin
	hides       = "h"
	infers      = "i"
)

func statesTerm(attribute memory.Attribute) string { return "a" + string(attribute) }
func refTerm(ref string) string                    { return "m" + ref }

// LoadLedger reads a user's whole ledger.
func LoadLedger(tx *sqldb.Tx, user journal.User) (*Ledger, error) {
	l := new(Ledger)
	return l, l.CatchUp(tx, journal.Delta{User: user})
}

// accounts collects the rows of a delta.
type accounts map[memory.Key]*account

func (all accounts) of(key memory.Key) *account {
	if all[key] == nil {
		all[key] = &account{key: key}
	}
	return all[key]
}

// CatchUp drops the delta's keys and loads its rows.
func (l *Ledger) CatchUp(tx *sqldb.Tx, d journal.Delta) error {
	all := accounts{}
	err := changedClaims(tx, d, false, func(c *claim, _ reader.Meaning) { all.of(c.key).claims = append(all.of(c.key).claims, c) })
	if err = cmp.Or(err, all.loadInferences(tx, d), all.loadMarks(tx, d)); err != nil {
		return err
	}
	var records []table.Record[int32]
	for _, a := range all {
		if len(a.claims)+len(a.inferences) > 0 {
			records = append(records, a.record())
		}
	}
	if gone, come := l.table.Put(d.Keys, records); len(gone)+len(come) > 0 {
		l.forgetReadings()
	}
	return nil
}

func (l *Ledger) forgetReadings() { l.read = readings{} }

// Bytes estimates the memory that l takes. Few claims of a long history are ever read.
func (l *Ledger) Bytes() int {
	const perAccount, likelyRead = 800, 1024
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.table.Bytes() + perAccount*max(len(l.read.accounts), min(l.table.Len(), likelyRead))
}

// first returns a claim or an inference, for what it tells of the message.
func (a *account) first() *claim {
	if len(a.claims) > 0 {
		return a.claims[0]
	}
	return a.inferences[0].claim
}

func (a *account) record() table.Record[int32] {
	terms := []string{refTerm(a.first().ref)}
	post := func(is bool, role string, key memory.Key) {
		if is {
			terms = append(terms, posting{role, key}.term())
		}
	}
	project := a.first().project
	for _, c := range a.claims {
		project = reach(c.Claim, project)
		for _, link := range c.links {
			post(true, linksTo, link.to.key)
			post(link.Relation > claims.Doubts, joins, link.to.key)
			post(link.Relation > claims.Doubts, joins, a.key)
		}
		if c.Kind != claims.Remark {
			terms = append(terms, statesTerm(c.topic()))
		}
		post(c.Kind == memory.FactRule, hasRule, 0)
		post(c.Is(claims.Forgets), hides, 0)
		post(c.Is(claims.Inferred), infers, 0)
	}
	for _, m := range a.marks {
		post(m.by != 0, correctedBy, m.by)
		post(m.kind == memory.MarkPinned, hasRule, 0)
	}
	for _, m := range a.verdicts {
		post(true, joins, a.key)
		post(m.by != 0, joins, m.by)
	}
	post(len(a.inferences) > 0, infers, 0)
	return table.Record[int32]{
		Key: a.key, Time: a.first().at.UnixMicro(), Project: project, Row: int32(len(a.claims)), Body: table.Encode(a.code), Terms: terms,
	}
}

func (a *account) code(c *table.Coder) {
	table.List(c, &a.claims, codeClaim)
	table.List(c, &a.inferences, func(c *table.Coder, in *inference) {
		codeClaim(c, &in.claim)
		table.Text(c, &in.quote)
	})
	table.List(c, &a.marks, codeMark)
	table.List(c, &a.verdicts, codeMark)
}

func codeMark(c *table.Coder, m *mark) {
	table.Texts(c, (*string)(&m.kind), &m.quote)
	table.Int(c, &m.by)
	table.Time(c, &m.at)
	table.List(c, &m.on, table.Int)
}

func codeClaim(c *table.Coder, at **claim) {
	if *at == nil {
		*at = new(claim)
	}
	v := *at
	table.Raw(c, &v.claimID)
	table.Texts(c, &v.project, &v.speaker, (*string)(&v.origin), &v.ref, &v.source, &v.session,
		&v.Text, (*string)(&v.Kind), (*string)(&v.Rule), (*string)(&v.Attribute), &v.Value, &v.About, &v.Asked, &v.Wording)
	table.Raw(c, &v.Sentence)
	table.Int(c, &v.Flags)
	table.Raw(c, &v.Confidence)
	table.Int(c, &v.RestsOn)
	table.Time(c, &v.at)
	table.Time(c, &v.From)
	table.Time(c, &v.Until)
	table.List(c, &v.links, func(c *table.Coder, l *link) {
		table.Raw(c, &l.to)
		table.Raw(c, &l.Relation)
		table.Raw(c, &l.Score)
		table.Raw(c, &l.Crowd)
	})
}

// at reads an account. The caller holds l.mu.
func (l *Ledger) at(r table.Ref[int32]) *account {
	a := l.read.accounts[r.Key()]
	if a == nil {
		if l.read.accounts == nil {
			l.read.accounts = map[memory.Key]*account{}
		}
		a = &account{key: r.Key()}
		a.code(table.Reader(r.Body()))
		a.alone = len(a.marks) == 0 && l.table.Count(posting{joins, a.key}.term(), 1) == 0 && l.table.Count(posting{correctedBy, a.key}.term(), 1) == 0
		l.read.accounts[a.key] = a
	}
	return a
}

// of returns the account of a message, which may be empty.
func (l *Ledger) of(key memory.Key) *account {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.read.accounts[key]; a != nil {
		return a
	}
	if r, found := l.table.Find(key); found {
		return l.at(r)
	}
	return &noAccount
}

// among returns the accounts of some records, in order of arrival. The caller holds l.mu.
func (l *Ledger) among(records iter.Seq[table.Ref[int32]]) []*account {
	found := each.Map(slices.Collect(records), l.at)
	slices.SortFunc(found, func(a, b *account) int { return cmp.Compare(a.key, b.key) })
	return found
}

// all returns every account.
func (l *Ledger) all() []*account {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.among(l.table.All())
}

// with returns the accounts that have a role. Most roles concern no key, and take 0.
func (l *Ledger) with(role string, key memory.Key) []*account {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := posting{role, key}
	found, known := l.read.posted[p]
	if !known {
		if l.read.posted == nil {
			l.read.posted = map[posting][]*account{}
		}
		found = l.among(l.table.Posted(p.term()))
		l.read.posted[p] = found
	}
	return found
}

// incoming returns the claims with a link into a message.
func (l *Ledger) incoming(key memory.Key) (later []*claim) {
	for _, a := range l.with(linksTo, key) {
		for _, c := range a.claims {
			if slices.ContainsFunc(c.links, func(l link) bool { return l.to.key == key }) {
				later = append(later, c)
			}
		}
	}
	return later
}

// before counts the claims that are earlier than c.
func (l *Ledger) before(c *claim) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.read.times == nil {
		for r := range l.table.All() {
			for range *r.Row() {
				l.read.times = append(l.read.times, r.Time())
			}
		}
		slices.Sort(l.read.times)
	}
	n, _ := slices.BinarySearch(l.read.times, c.at.UnixMicro())
	return n
}
