package retrieval

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// A search is the state of one query.
type search struct {
	*Index
	*scratch
	Request
	question
	filter   memory.Filter
	only     func(*entry) bool       // a search's further criteria, or nil
	opened   map[memory.Key]original // a search's faded messages, or nil
	keywords keywords
	// speakerHashes are those whom the query names, as rows hold them.
	speakerHashes []uint64
	// wanted, unless nil, says which visible memories may be recalled. The others may still be rules, or complete an exchange.
	wanted func(*entry) bool
	// timeWeights rank a query that names only a time. They are nil for any other.
	timeWeights *rank.Values
	// inTime, if they are set, says which memories belong to that time.
	inTime func(place) bool
	calibration

	candidates []*candidate // best first, once scored
	held       []heldRule
	carried    map[memory.Key][]string // the rules in force that were said in other projects, by message
	scale      scales

	degraded []string
	dropped  []*candidate // the best few
	// stoppedAt is why the choosing did not reach the rest.
	stoppedAt string
}

// A candidate is a memory that some signal put forward.
type candidate struct {
	*entry
	text   string // the active text, or the original once opened
	traits traits // of text
	hit    hit

	matches    []memory.Match // its passages among the similar ones, best first
	faded      []memory.Match // its faded passages that would have been among them
	cosine     float32
	names      []string // the entities through which it is linked
	linked     float32
	feedback   float32
	strength   float32
	rule       bool
	readWhole  bool // faded holds all passages of this reply
	statements []Statement

	values  rank.Values
	weights *rank.Values
	logit   float64
	// dropped is why it was not chosen, if it got that far.
	dropped string
	// first holds the first pass of a candidate that was reranked.
	first *candidate

	sentences []sentence // see search.read
	author    string     // see label
}

// Recall ranks the memories for a query and packs its block. The same memories
// and request give the same prompt and evidence. It fails only if ctx ends.
func (x *Index) Recall(ctx context.Context, r Request) (Result, error) {
	timings, started := map[string]float64{}, time.Now()
	lap := func(stage string) {
		timings[stage], started = float64(time.Since(started).Microseconds())/1000, time.Now()
	}
	s := x.newSearch(r)
	defer s.release()
	lap("keywords")

	s.keepToTime()
	if len(s.context) > 0 { // they are in the block already, and would match best
		s.narrow(func(e *entry) bool {
			return !slices.ContainsFunc(s.context, func(turn memory.Episode) bool { return turn.Key == e.Key })
		})
	}
	if !r.Query.Fill && (len(s.context) > 0 || s.asked.Need < 0.5) { // a stored copy of the query would pass for a sure match
		s.narrow(func(e *entry) bool { return !s.isQuery(e.Text) })
	}
	s.gather()
	s.score()
	lap("rank")
	if s.Open != nil && s.openArchive(ctx) {
		s.score()
		lap("archive")
	}
	if s.readReplies(ctx) {
		s.score()
		lap("replies")
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	s.keepToWords()
	s.observe(s.stage(), s.candidates)
	s.calibrate(s.stage())
	if s.Rerank != nil && s.Query.Effort == memory.EffortDeep && s.timeWeights == nil {
		s.rerank(ctx)
		lap("rerank")
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}

	s.leadWithLatest()
	items := s.conclude(s.choose())
	b := s.pack(items)
	result := Result{Prompt: b.text, Evidence: s.evidence(items, b), Degraded: s.degraded}
	lap("pack")
	result.Trace = s.trace(result, items, b, timings)
	return result, nil
}

func (x *Index) newSearch(r Request) *search {
	if r.trial.Model == nil {
		r.trial.Model = rank.Default()
	}
	for _, signal := range r.Query.Without {
		switch signal {
		case memory.SignalVectors:
			r.Similar = nil
		case memory.SignalGraph:
			r.Linked = nil
		case memory.SignalFacts:
			r.Standing, r.Doubted, r.Rules, r.Profile = nil, nil, nil, nil
		case memory.SignalImportance:
			r.Strength = nil
		case memory.SignalArchive:
			r.Open = nil
		}
	}
	s := &search{
		Index: x, Request: r, question: x.readQuestion(&r), filter: r.Query.Filter(),
		scratch: x.newScratch(), candidates: make([]*candidate, 0, 2*SimilarPassages),
	}
	s.speakerHashes = each.Map(s.speakers, func(name string) uint64 { return table.Hash(name) })
	var terms []queryTerm
	if !slices.Contains(r.Query.Without, memory.SignalKeywords) {
		terms = x.queryTerms(s.topic, s.speakers)
	}
	s.matchKeywords(terms)
	return s
}

func (s *search) stage() rank.Stage {
	if len(s.Similar) == 0 {
		return rank.Keywords
	}
	return rank.Hybrid
}

// score measures every candidate and sorts them.
func (s *search) score() {
	s.measureScales()
	weights := cmp.Or(s.timeWeights, s.trial.Model[s.stage()][s.intent])
	for _, c := range s.candidates {
		s.measure(c)
		c.weights, c.logit = weights, c.values.Dot(weights)
	}
	slices.SortFunc(s.candidates, betterFirst)
	if s.timeWeights == &mainPoints {
		s.spreadOverTalks(samePointCost)
	} else if s.timeWeights == nil && (s.intent == rank.Question || s.intent == rank.Listing) {
		s.spreadOverTalks(sameAnswerCost)
	}
}

// What each main point, and each answer, takes from the next one of its conversation, in logits.
// So a long time is covered, and an answer whose parts were told on several days is gathered.
const samePointCost, sameAnswerCost = 0.25, 0.15

// spreadOverTalks lowers each sorted candidate by how many of its conversation are ahead of it.
func (s *search) spreadOverTalks(cost float64) {
	ahead := map[*thread]float64{}
	for _, c := range s.candidates {
		if s.recallable(c.entry) && (c.Session != "" || s.timeWeights != nil) {
			c.logit -= cost * ahead[c.thread]
			ahead[c.thread]++
		}
	}
	slices.SortFunc(s.candidates, betterFirst)
}

func betterFirst(a, b *candidate) int {
	if a.logit != b.logit {
		return cmp.Compare(b.logit, a.logit)
	}
	return newerFirst(a.entry, b.entry)
}

// observe shows a list to the fitting tool, if one is watching.
func (s *search) observe(stage rank.Stage, candidates []*candidate) {
	if s.trial.Observe == nil || s.timeWeights != nil {
		return
	}
	measured := each.Map(candidates, func(c *candidate) rank.Candidate { return rank.Candidate{ID: c.ID, Values: c.values} })
	s.trial.Observe(rank.List{Stage: stage, Intent: s.intent, Candidates: measured})
}
