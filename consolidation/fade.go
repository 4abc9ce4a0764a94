package consolidation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// longMessage is the length from which a message always keeps its best passage,
// by which a query can find it and open the rest. An assistant's reply needs none:
// the turn that it answers leads to it.
const longMessage = 600

// protects reports whether a fact's sentence must stay active. One that was
// replaced stays too, since people ask about the past. One that has expired need not.
func protects(f semantic.Footing) bool {
	over := f.Status == memory.FactExpired || f.Kind == memory.FactCommitment && !f.Holds()
	return f.Pinned || !f.Remark && !over
}

func (m *Memory) protected(span memory.Span) bool {
	return slices.ContainsFunc(m.Footings, func(f semantic.Footing) bool { return protects(f) && f.Overlaps(span) })
}

// handle returns which of m's passages stays because m is long, or -1.
func (m *Memory) handle(passages []scoredPassage) int {
	if len(m.Text) < longMessage || m.Worth.Kind == importance.Reply {
		return -1
	}
	return bestPassage(passages, m.Kept)
}

// fade decides which of a message's active passages go, and when the next is due.
func (p *planner) fade(c *Change, taskItems []string) {
	if len(c.Kept) == 0 {
		return
	}
	passages := c.scoredPassages()
	c.Threshold = c.Worth.Kind.Threshold(p.PeopleShare)
	handle, mentioned := c.handle(passages), mentions(c.Text, taskItems)
	var left episodic.Kept
	joins := false
	for i, passage := range passages {
		if !slices.ContainsFunc(c.Kept, passage.Overlaps) {
			joins = false
			continue
		}
		worth := passage.given(c.Worth)
		at, fades := worth.FadesAt(c.Threshold)
		switch {
		case !fades || i == handle:
		case c.protected(passage.Span):
			for _, f := range c.Footings {
				if f.Expires.After(p.Now) {
					c.Next = min(c.Next, f.Expires.UnixMicro())
				}
			}
		case at.After(p.Now):
			c.Next = min(c.Next, at.UnixMicro())
		case slices.ContainsFunc(mentioned, passage.Overlaps):
			c.Next = min(c.Next, p.Now.AddDate(0, 0, 1).UnixMicro()) // the task may be over by then
		default:
			if strength := worth.Strength(p.Now); !c.Fades || strength > c.Strength {
				c.Lost, c.Strength = passage.Span, strength
			}
			c.Fades, joins = true, false
			continue
		}
		if joins {
			left[len(left)-1].End = passage.End
		} else {
			left, joins = append(left, passage.Span), true
		}
	}
	if c.Fades {
		c.Left = left
	}
}

// bestPassage returns the active passage that is worth most, or the first of equals.
func bestPassage(passages []scoredPassage, kept episodic.Kept) int {
	best := -1
	for i, passage := range passages {
		if kept.Holds(passage.Span) && (best < 0 || passage.content > passages[best].content) {
			best = i
		}
	}
	return best
}

// How many indexed memories must still hold a word for a message to let it go.
const (
	personHolders, machineHolders = 2, 1
	// machineGist bounds the gist of an assistant or a tool, whose output may be all noise.
	machineGist = 16
)

// leaveGists gives each fading message those of its lost words that would
// otherwise become rare in the keyword index, or leave it. Assistants and tools
// let go of their words first, so that people's messages keep theirs.
func (p *planner) leaveGists() {
	released := map[string]int{}
	for _, person := range [...]bool{false, true} {
		for _, c := range p.Changes {
			if c.Fades && c.Twin != 0 && !person {
				p.eachLostTerm(c, func(_, stem string) { released[stem]++ })
			} else if c.Fades && c.Twin == 0 && byPerson(c.Message) == person {
				c.Words = p.gistOf(c, released)
			}
		}
	}
}

func byPerson(m memory.Message) bool {
	kind := importance.KindOf(m)
	return kind == importance.Said || kind == importance.Note
}

// eachLostTerm calls fn once for each indexed term of c that its active text will lack.
func (p *planner) eachLostTerm(c *Change, fn func(word, stem string)) {
	seen := map[string]bool{}
	p.eachTerm(c.Left.Text(c.Text), func(_ []byte, stem string) { seen[stem] = true })
	p.eachTerm(c.Gist+" "+c.Kept.Text(c.Text), func(word []byte, stem string) {
		if !seen[stem] {
			seen[stem] = true
			fn(string(word), stem)
		}
	})
}

func (p *planner) gistOf(c *Change, released map[string]int) string {
	holders, person := machineHolders, byPerson(c.Message)
	if person {
		holders = personHolders
	}
	type term struct{ word, stem string }
	var rare []term
	p.eachLostTerm(c, func(word, stem string) {
		if p.Frequencies[stem]-released[stem] > holders {
			released[stem]++
		} else {
			rare = append(rare, term{word, stem})
		}
	})
	if !person && len(rare) > machineGist {
		slices.SortStableFunc(rare, func(a, b term) int { return cmp.Compare(p.Frequencies[a.stem], p.Frequencies[b.stem]) })
		rare = rare[:machineGist]
	}
	words := each.Map(rare, func(t term) string { return t.word })
	return strings.Join(words, " ")
}
