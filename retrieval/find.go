package retrieval

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// rankedResults is how many of a search's results are ranked against its text.
// Beyond them come only the memories that have all of its words.
const rankedResults = 40

// Criteria is a search. A memory must meet all that are set.
type Criteria struct {
	// Request holds the text, which may be blank, and what the other layers know.
	Request
	// From and To bound when a memory was said, or the days that it tells of.
	From, To time.Time
	Layer    memory.Layer
	// Locate returns the start and end of a pattern in a text, or nil.
	Locate func(text string) []int
	// Edges, unless nil, admits only the messages in it, and those that hold one of Names.
	Edges map[memory.Key][]memory.Relation
	Names []string
	// Originals holds whole texts, which are matched in place of what is left of faded messages.
	Originals map[memory.Key]string

	Limit int
	// Cursor is where the page before ended, or else [Start].
	Cursor Cursor
}

// A result is a memory that a search found, with what orders it.
type result struct {
	// key is negative for a procedure: -1 for the request's first.
	key     memory.Key
	warrant int // its place in warrants
	rank    int // its place among the ranked results, or rankedResults
	time    int64
}

var warrants = [...]memory.Warrant{
	memory.WarrantRule, memory.WarrantWorking, memory.WarrantFact, memory.WarrantEdge,
	memory.WarrantTime, memory.WarrantKeyword, memory.WarrantSimilarity,
}

func compareResults(a, b result) int {
	return cmp.Or(a.warrant-b.warrant, a.rank-b.rank, cmp.Compare(b.time, a.time), cmp.Compare(b.key, a.key))
}

type finder struct {
	*search
	c       Criteria
	named   map[int32]bool // the slots of the memories that hold one of c.Names
	rules   map[memory.Key]bool
	working map[memory.Key]bool
}

// Find returns a page of the memories that meet c, grouped by warrant. Following
// its cursor shows each once, whatever arrives meanwhile. It fails only if ctx ends.
func (x *Index) Find(ctx context.Context, c Criteria) (memory.Findings, error) {
	c.Query.K = rankedResults
	f := finder{search: x.newSearch(c.Request), c: c, named: x.holding(c.Names), rules: map[memory.Key]bool{}, working: map[memory.Key]bool{}}
	defer f.release()
	f.only = f.admits
	f.slope = 1 // until there is a text to rank by
	f.openOriginals()
	for _, rule := range f.Rules {
		f.rules[rule.Key] = true
	}
	if c.Layer == memory.LayerWorking && f.Session != nil {
		for _, turn := range f.Session.Turns {
			f.working[turn.Key] = true
		}
	}
	if c.Query.Text != "" {
		f.gather()
		f.score()
		f.calibrate(f.stage())
		if !c.Cursor.started {
			c.Cursor.ranked = f.rank()
		}
	}
	results, err := f.results(ctx, c.Cursor.ranked)
	if err != nil {
		return memory.Findings{}, err
	}
	slices.SortFunc(results, compareResults)

	found := memory.Findings{Groups: []memory.Group{}, Total: len(results)}
	if c.Cursor.started {
		at, same := slices.BinarySearchFunc(results, c.Cursor.last, compareResults)
		if same {
			at++
		}
		results = results[at:]
	}
	if len(results) > c.Limit {
		results = results[:c.Limit]
		c.Cursor.last = results[c.Limit-1]
		found.Next = c.Cursor.String()
	}
	for i, r := range results {
		if i == 0 || results[i-1].warrant != r.warrant {
			found.Groups = append(found.Groups, memory.Group{Warrant: warrants[r.warrant]})
		}
		group := &found.Groups[len(found.Groups)-1]
		group.Items = append(group.Items, f.show(r))
	}
	return found, nil
}

// An original is the whole text of a faded message.
type original struct {
	text   string
	traits traits
}

// openOriginals matches the criteria's originals as if the index held them.
func (f *finder) openOriginals() {
	f.opened = make(map[memory.Key]original, len(f.c.Originals))
	active := len(f.matched)
	for key, whole := range f.c.Originals {
		e := f.entry(key)
		if e == nil || !e.Archived {
			continue
		}
		h, traits := f.keywords.match(f.Index, whole)
		if i, found := findMatch(f.matched[:active], e.slot); found && h.terms != 0 {
			f.matched[i].hit = h
		} else if h.terms != 0 {
			f.matched = append(f.matched, match{e.place, h})
		}
		f.opened[key] = original{whole, traits}
		if len(f.c.Names) > 0 {
			words := phrase(whole)
			f.named[e.slot] = slices.ContainsFunc(f.c.Names, func(name string) bool { return strings.Contains(words, phrase(name)) })
		}
	}
	slices.SortFunc(f.matched, func(a, b match) int { return cmp.Compare(a.Slot(), b.Slot()) })
}

// said returns the text of e that the criteria are held to.
func (f *finder) said(e *entry) string { return f.showable(e, cmp.Or(f.opened[e.Key].text, e.Text)) }

func phrase(s string) string { return " " + strings.Join(text.Words(s), " ") + " " }

// holding returns the slots of the memories that hold one of names, word for word.
func (x *Index) holding(names []string) map[int32]bool {
	slots := map[int32]bool{}
	for _, name := range names {
		terms := x.queryTerms(name, nil)
		if len(terms) == 0 {
			continue
		}
		want := phrase(name)
		for p := range x.table.Posted(terms[0].stem) {
			if !slots[p.Slot()] && strings.Contains(phrase(entryAt(p).Text), want) {
				slots[p.Slot()] = true
			}
		}
	}
	return slots
}

// admits applies every criterion but the text, the cheap ones first.
func (f *finder) admits(e *entry) bool {
	c := &f.c
	return e.Key <= c.Cursor.newest &&
		(c.Query.Session == "" || e.Session == c.Query.Session) &&
		(c.Edges == nil || c.Edges[e.Key] != nil || f.named[e.slot]) &&
		f.inLayer(e) && (f.within(e.Time) || f.tellsOfRange(e)) && f.said(e) != "" &&
		(c.Locate == nil || c.Locate(f.said(e)) != nil)
}

func (f *finder) inLayer(e *entry) bool {
	switch f.c.Layer {
	case memory.LayerWorking:
		return f.working[e.Key]
	case memory.LayerEpisodic:
		return !e.isSummary()
	case memory.LayerSemantic:
		return e.isSummary() || f.rules[e.Key] || f.Standing != nil && len(f.Standing(e.Key)) > 0
	case memory.LayerGraph:
		return f.c.Edges[e.Key] != nil
	}
	return f.c.Layer == ""
}

func (f *finder) within(at time.Time) bool {
	return (f.c.From.IsZero() || !at.Before(f.c.From)) && (f.c.To.IsZero() || at.Before(f.c.To))
}

// tellsOfRange reports whether a person's message names days of which most are
// in the range, or which are not much more than the range.
func (f *finder) tellsOfRange(e *entry) bool {
	if !e.byPerson() || (e.traits.cues|f.opened[e.Key].traits.cues)&(cueTime|cueNumber) == 0 {
		return false
	}
	return slices.ContainsFunc(dates.Find(f.said(e), e.Time), func(m dates.Mention) bool {
		from, to := m.From.Unix(), m.To.Unix()
		if !f.c.From.IsZero() {
			from = max(from, f.c.From.Unix())
		}
		if !f.c.To.IsZero() {
			to = min(to, f.c.To.Unix())
		}
		return 7*(to-from) >= m.To.Unix()-m.From.Unix()
	})
}

// rank returns the best matches for the text, in order.
func (f *finder) rank() []result {
	var ranked []result
	c := &f.c
	if (c.Layer == "" || c.Layer == memory.LayerProcedural) && c.Edges == nil && c.Query.Session == "" {
		for i, p := range f.Procedures {
			if f.within(p.Time) && (c.Locate == nil || c.Locate(p.sentence()) != nil) {
				ranked = append(ranked, result{key: memory.Key(-1 - i), warrant: slices.Index(warrants[:], describeProcedure(p).Warrant)})
			}
		}
	}
	for _, it := range f.choose() {
		ranked = append(ranked, result{key: it.Key, warrant: min(f.warrantOf(it.entry), slices.Index(warrants[:], f.warrant(it)))})
	}
	return ranked[:min(len(ranked), rankedResults)]
}

// warrantOf returns the strongest warrant that e has from the criteria alone,
// which later messages cannot change.
func (f *finder) warrantOf(e *entry) int {
	c, warrant := &f.c, memory.WarrantKeyword
	switch {
	case f.working[e.Key]:
		warrant = memory.WarrantWorking
	case f.rules[e.Key]:
		warrant = memory.WarrantRule
	case f.Standing != nil && len(f.Standing(e.Key)) > 0 && (c.Query.Text == "" || f.warrant(&item{candidate: f.consider(f.keep(e))}) == memory.WarrantFact):
		warrant = memory.WarrantFact
	case c.Edges[e.Key] != nil:
		warrant = memory.WarrantEdge
	case c.Locate != nil || f.named[e.slot]:
	case c.Query.Text != "" && f.hitAt(e.place).terms == 0:
		warrant = memory.WarrantSimilarity
	case c.Query.Text == "" && (!c.From.IsZero() || !c.To.IsZero()):
		warrant = memory.WarrantTime
	}
	return slices.Index(warrants[:], warrant)
}

// results returns those of ranked that are still there, and every other memory
// that meets the criteria and has all the words of the text.
func (f *finder) results(ctx context.Context, ranked []result) ([]result, error) {
	var results []result
	listed := map[memory.Key]bool{}
	for i, r := range ranked {
		if r.rank = i; r.key < 0 && int(-r.key) <= len(f.Procedures) || f.visible(f.entry(r.key)) {
			results, listed[r.key] = append(results, r), true
		}
	}
	add := func(p place) {
		if ctx.Err() == nil && !listed[p.Key()] && p.Admitted(&f.filter) {
			if e := f.peek(p); f.visible(e) {
				results = append(results, result{e.Key, f.warrantOf(e), rankedResults, p.Time()})
			}
		}
	}
	if f.Query.Text == "" {
		for p := range f.table.All() {
			add(p)
		}
	}
	for _, m := range f.matched {
		if bits.OnesCount64(uint64(m.terms)) == len(f.keywords.terms) {
			add(m.place)
		}
	}
	return results, ctx.Err()
}

func (f *finder) show(r result) memory.Hit {
	if r.key < 0 {
		return memory.Hit{Evidence: describeProcedure(f.Procedures[-1-r.key])}
	}
	c := f.consider(f.entry(r.key))
	c.names = append(c.names, f.c.Names...)
	if c.weights == nil {
		c.logit = math.Inf(-1) // it was not scored
	}
	hit := memory.Hit{Evidence: f.describe(&item{candidate: c, sources: f.sourcesOf(c)}), Edges: f.c.Edges[r.key]}
	hit.Warrant = warrants[r.warrant]
	if f.c.Locate != nil && len(hit.Text) < len(c.text) {
		if at := f.c.Locate(c.text); at != nil {
			hit.Text = around(c.text, at[0], at[1])
		}
	}
	return hit
}

// around returns the whole sentences of s that hold the bytes from start to end,
// or the first of them if those are many.
func around(s string, start, end int) string {
	from, to := start, start
	for _, sentence := range text.Sentences(s) {
		if sentence.End > start && sentence.Start <= max(start, end-1) && to-from < evidenceBytes {
			from, to = min(from, sentence.Start), sentence.End
		}
	}
	return s[from:to]
}
