package semantic

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/memory"
)

// A Footing is a sentence that a fact rests on.
type Footing struct {
	// Span is the sentence, in the message as it was said.
	memory.Span
	// Fact is the same for every sentence that states one fact.
	Fact   string
	Kind   memory.FactKind
	Status memory.FactStatus
	Pinned bool
	// Remark is set if it is too doubtful to be a fact, and counts only for replacing or being replaced.
	Remark bool
	// Expires is when the fact ends by itself, or zero.
	Expires time.Time

	// These are what the sentence itself says. About is "" for the speaker.
	Attribute    memory.Attribute
	Value, About string
	// Denied is set if it denies or ends something, and Leans if it makes no sense alone.
	Denied, Leans bool
}

// Holds reports whether the fact is current, or an open commitment.
func (f Footing) Holds() bool { return f.Status == memory.FactCurrent || f.Status == memory.FactOpen }

// Views sees each claim from its own project. It is for one goroutine.
type Views struct {
	ledger    *Ledger
	now       time.Time
	allowed   []memory.RuleKind
	byProject map[string]*View
	shared    *View // or nil
	// withholds holds [View.Withhold] for each project in which something is hidden.
	withholds func() []withhold
}

type withhold = func(key memory.Key, at time.Time, said string) string

// Views returns the facts of all projects as they stand.
func (l *Ledger) Views() Views {
	return Views{ledger: l, byProject: map[string]*View{}, withholds: sync.OnceValue(l.withholds)}
}

func (l *Ledger) withholds() (all []withhold) {
	projects := map[string]bool{}
	for _, a := range l.with(hides, 0) {
		for _, c := range a.claims {
			projects[c.project] = true
			for _, link := range c.links {
				if old := l.find(link.to); old != nil {
					projects[old.project] = true
				}
			}
		}
	}
	for project := range projects {
		if w := l.View(project, time.Time{}, nil).Withhold(); w != nil {
			all = append(all, w)
		}
	}
	return all
}

// At has new views judge plans and expiries as of now.
func (v Views) At(now time.Time) Views {
	v.now = now
	return v
}

// Sharing has v leave to one view the claims that it sees, which are then worked out only once.
func (v Views) Sharing(view *View) Views {
	v.shared = view
	return v
}

func (v Views) of(c *claim) *View {
	if v.shared != nil && v.shared.sees(c) {
		return v.shared
	}
	return v.in(c.project)
}

func (v Views) in(project string) *View {
	if v.byProject[project] == nil {
		v.byProject[project] = v.ledger.View(project, time.Time{}, v.allowed).At(v.now, "")
	}
	return v.byProject[project]
}

// Footings returns the sentences of a message that state a fact, or once did.
func (v Views) Footings(key memory.Key) []Footing {
	var footings []Footing
	for _, c := range v.ledger.of(key).claims {
		if f := v.of(c).factOf(c); f.listed() || f.replaces != nil || f.closed {
			footings = append(footings, Footing{
				Span: c.Sentence, Fact: f.sources[0].id(), Kind: f.shownKind(), Status: f.status(), Pinned: f.pinned, Remark: !f.listed(), Expires: f.expires,
				Attribute: c.Attribute, Value: c.Value, About: c.About, Denied: c.Is(claims.Negative), Leans: c.Is(claims.Leans),
			})
		}
	}
	return footings
}

// EachHolding calls fn for each fact of a message that is current, or an open commitment.
func (v Views) EachHolding(key memory.Key, fn func(kind memory.FactKind, pinned bool)) {
	for _, c := range v.ledger.of(key).claims {
		if f := v.of(c).factOf(c); f.listed() && (Footing{Status: f.status()}).Holds() {
			fn(f.kind, f.pinned)
		}
	}
}

// Hidden returns the sentences of a message that any project withholds: see [View.Withhold].
func (v Views) Hidden(e memory.Episode) []memory.Span {
	if len(v.withholds()) == 0 {
		return nil
	}
	return slices.DeleteFunc(text.Sentences(e.Text), func(span memory.Span) bool {
		return !slices.ContainsFunc(v.withholds(), func(w withhold) bool { return w(e.Key, e.Time, e.Text[span.Start:span.End]) == "" })
	})
}

// Showable returns s less what any project withholds, which only the next sleep takes out for good.
func (v Views) Showable(s Summary) Summary {
	for _, w := range v.withholds() {
		s.Title, s.Text = w(s.Key, time.Time{}, s.Title), w(s.Key, time.Time{}, s.Text)
		s.Quotes = each.Where(s.Quotes, func(q Quote) bool { return w(q.Source, time.Time{}, q.Text) == q.Text })
	}
	return s
}

// A ClaimRef names a claim without holding its words.
type ClaimRef struct {
	Key memory.Key `json:"key"`
	N   int        `json:"n"`
}

// Words returns the id and text of a claim, which are empty if it is gone.
func (l *Ledger) Words(ref ClaimRef) (id, text string) {
	if c := l.find(claimID{key: ref.Key, n: ref.N}); c != nil {
		return c.id(), c.Text
	}
	return "", ""
}

// A Dispute is two facts that both hold, though the later may replace the earlier.
type Dispute struct {
	Earlier ClaimRef `json:"earlier"`
	Later   ClaimRef `json:"later"`
	Score   float64  `json:"score"`
	// Settled is set once sleep has let the later replace the earlier.
	Settled bool `json:"settled,omitempty"`

	// Open is set if [Settle] may decide it: the earlier is no rule or pin and
	// has not been said again, and the later is a person's own and alone in its message.
	Open bool `json:"-"`
	// Restated counts the later days on which the later was said again.
	Restated int `json:"-"`
	// Words are those of the earlier, and Time is that of the later.
	Words string    `json:"-"`
	Time  time.Time `json:"-"`
}

// Disputes returns the doubts of every project, the likeliest first.
func (v Views) Disputes() []Dispute {
	return v.DisputesOver(each.Map(v.ledger.all(), func(a *account) memory.Key { return a.key }))
}

// DisputesOver is [Views.Disputes] for the facts that these messages state, or that others say may replace those.
func (v Views) DisputesOver(keys []memory.Key) []Dispute {
	concerned := map[memory.Key]bool{}
	for _, key := range keys {
		for _, c := range v.ledger.of(key).claims {
			concerned[v.of(c).factOf(c).sources[0].key] = true
		}
		for _, c := range v.ledger.incoming(key) {
			concerned[c.key] = true
		}
	}
	var disputes []Dispute
	for key := range concerned {
		all := v.ledger.of(key).claims
		for _, c := range all {
			view := v.of(c)
			to, verdict := view.bestLink(c)
			later := view.factOf(c)
			if later.sources[0] != c || !later.holds() {
				continue
			}
			add := func(old *claim, open bool) {
				if earlier := view.factOf(old); earlier != later && earlier.holds() && (earlier.listed() || later.listed()) {
					open = open && earlier.kind != memory.FactRule && !earlier.pinned && earlier.sources[len(earlier.sources)-1].at.Before(c.at)
					disputes = append(disputes, Dispute{
						Earlier: ClaimRef{old.key, old.n}, Later: ClaimRef{c.key, c.n}, Score: float64(int(100*verdict.Score)) / 100,
						Open: open, Restated: later.days() - 1, Words: old.Text, Time: c.at,
					})
				}
			}
			if verdict.Relation == claims.Doubts {
				add(to, len(all) == 1 && c.origin != memory.OriginNote && to.project == c.project)
			}
			for _, rival := range later.rivals {
				if compareClaims(rival.sources[0], c) < 0 {
					add(rival.sources[0], false)
				}
			}
		}
	}
	slices.SortFunc(disputes, func(a, b Dispute) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.Later.Key, a.Later.Key), a.Later.N-b.Later.N,
			cmp.Compare(a.Earlier.Key, b.Earlier.Key), a.Earlier.N-b.Earlier.N)
	})
	return disputes
}

// days counts the days on which f was said.
func (f *fact) days() int {
	return len(slices.CompactFunc(slices.Clone(f.sources), func(a, b *claim) bool {
		return a.at.Format(time.DateOnly) == b.at.Format(time.DateOnly)
	}))
}

// Settle lets the later fact of an open dispute replace the earlier.
func Settle(w *journal.Write, d Dispute) error {
	_, err := SaveMark(w, d.Earlier.Key, d.Words, memory.MarkCorrected, d.Later.Key, d.Time.Add(time.Microsecond))
	return err
}

// Unsettle reverses [Settle].
func Unsettle(w *journal.Write, d Dispute) error {
	n, err := w.Affect(`DELETE FROM fact_marks WHERE user_id = ? AND key = ? AND mark = ? AND by_key = ?`,
		w.User.ID, d.Earlier.Key, string(memory.MarkCorrected), d.Later.Key)
	if err != nil || n == 0 {
		return err
	}
	return touchFacts(w, d.Earlier.Key)
}
