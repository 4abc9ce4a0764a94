// Package consolidation is sleep: it merges duplicates, clusters and summarizes
// topics, and lets what is weak fade to the archive. [NewPlan] works all of that
// out without changing anything; the plan is then checked, staged and applied.
// sleep.go has those steps in order. Programs use it through package engine.
package consolidation

import (
	"context"
	"math"
	"time"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A Memory is a message as a pass sees it. Its Text is whole, and all spans point into that.
type Memory struct {
	memory.Episode
	Review
	// Kept and Gist are what the indexes cover so far.
	Kept     episodic.Kept
	Gist     string
	Faint    []byte
	Passages []memory.Passage
	Footings []semantic.Footing
	// Hidden are the sentences that its speaker asked to have forgotten.
	Hidden []memory.Span
	// Worth leaves the facts out, since they hold for single passages.
	Worth importance.Memory

	vector []int8 // see planner.vectorOf
	score  *Score // see Memory.scored
}

// Input is what a pass works on.
type Input struct {
	Now time.Time
	// Memories are the messages to review, in order of arrival: see agendaOf.
	Memories  []*Memory
	Summaries []semantic.Summary
	// Load returns other messages, such as the sources of a topic that has drifted.
	Load func([]memory.Key) ([]*Memory, error)
	// Model names the store's vectors. It is empty if there are none.
	Model string
	// Frequencies says how many of the Indexed memories hold each term of Memories, and of what Load has returned.
	Frequencies map[string]int
	Indexed     int
	// PeopleShare is how much of the history's text people said.
	PeopleShare float64
	// Tasks is the task state of the live sessions, by name.
	Tasks map[string]memory.Task
	// LongSession is the number of new turns at which a live session is folded.
	LongSession int
}

// A Plan is all that a pass would change.
type Plan struct {
	// Changes has an entry for each reviewed message, in order of arrival.
	Changes   []*Change
	Summaries []*Draft
	// Retired are the summaries that those replace.
	Retired []memory.Key
}

// A Change is what becomes of one message.
type Change struct {
	*Memory
	// Next is when the message must be reviewed again.
	Next int64
	// Waits is set while it has found no topic.
	Waits bool

	// Fades is set if it loses text. Left and Words then replace its Kept and Gist.
	Fades bool
	Left  episodic.Kept
	Words string
	// Twin is the message that it is merged into, or 0.
	Twin memory.Key
	// Lost is the strongest passage that fades, and Strength is that passage's.
	Lost      memory.Span
	Strength  float64
	Threshold float64
}

// never is the review time of a message that has nothing left to fade.
const never = math.MaxInt64

type planner struct {
	Input
	*Plan
	changes map[memory.Key]*Change
	stemmer
	// speakers holds the terms of the speakers' names, which name no topic.
	speakers map[string]bool
}

// NewPlan works out a pass. The same input gives the same plan.
func NewPlan(ctx context.Context, in Input) (*Plan, error) {
	p := newPlanner(in)
	p.merge()
	mentions := taskItems(in.Tasks)
	for _, c := range p.Changes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if c.Twin == 0 {
			p.fade(c, mentions)
		}
	}
	if err := p.cluster(ctx); err != nil {
		return nil, err
	}
	if err := p.foldSessions(); err != nil {
		return nil, err
	}
	p.leaveGists()
	return p.Plan, nil
}

func newPlanner(in Input) *planner {
	p := &planner{Input: in, Plan: &Plan{}, changes: map[memory.Key]*Change{}, stemmer: stemmer{}, speakers: map[string]bool{}}
	p.meet(in.Memories)
	for _, m := range in.Memories {
		c := &Change{Memory: m, Next: never, Left: m.Kept}
		p.Changes, p.changes[m.Key] = append(p.Changes, c), c
	}
	return p
}

// A stemmer remembers the stem of each word that it has met, or "" for a stopword.
type stemmer map[string]string

// eachTerm calls fn with each word of s that is no stopword, and with its stem.
func (stems stemmer) eachTerm(s string, fn func(word []byte, stem string)) {
	text.EachWord(s, func(word []byte) {
		stem, known := stems[string(word)]
		if !known {
			if w := string(word); !text.IsStopword(w) {
				stem = text.Stem(w)
			}
			stems[string(word)] = stem
		}
		if stem != "" {
			fn(word, stem)
		}
	})
}

// memories returns the messages with these keys, loading those that are not under review.
func (p *planner) memories(keys []memory.Key) ([]*Memory, error) {
	var found []*Memory
	var missing []memory.Key
	for _, key := range keys {
		if c := p.changes[key]; c != nil {
			found = append(found, c.Memory)
		} else {
			missing = append(missing, key)
		}
	}
	if len(missing) == 0 {
		return found, nil
	}
	loaded, err := p.Load(missing)
	return append(found, loaded...), err
}
