package encode

import (
	"cmp"
	"slices"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A Path is a chain of roles that a question follows: "my sister's husband".
type Path struct {
	// Owner is the name that it starts from, or "" for whoever asks.
	Owner string
	Steps []Step
}

// A Question is what a query asks of the graph.
type Question struct {
	Paths []Path
	// Words are its words that may be in a name, as text.Words gives them.
	Words []string
	// Names are its capitalized names.
	Names []string
	// Types are the types of edge that its other words may mean.
	Types []string
	// FirstPerson says that it is about whoever asks.
	FirstPerson bool
}

// Ask reads a query.
func Ask(query string) Question {
	var q Question
	p := newParser(memory.Message{Text: query, Origin: memory.OriginNote})
	for range p.sentences() {
		p.asking = true
		for i := 0; i < len(p.tokens); i++ {
			if ph := p.phrase(i, true); ph.owner != nil {
				q.Paths = append(q.Paths, p.path(ph))
				i = ph.end - 1
			} else if path, end := p.relativePath(ph); end > 0 {
				q.Paths = append(q.Paths, path)
				i = end - 1
			}
		}
		q.Names = append(q.Names, p.names(0, len(p.tokens))...)
		for _, t := range p.tokens {
			q.FirstPerson = q.FirstPerson || oneOf(t.word, "i me my we our user")
			if t.class == noun {
				q.Words = append(q.Words, text.Words(t.word)...)
				q.Types = append(q.Types, typesOf(t)...)
			}
		}
	}
	slices.Sort(q.Types)
	q.Types = slices.Compact(q.Types)
	return q
}

func (p *parser) path(ph phrase) Path {
	if ph.owner == nil || ph.named() {
		if ph.entity == p.self {
			return Path{}
		}
		return Path{Owner: cmp.Or(ph.entity.Name, p.words(ph.start, ph.end))}
	}
	path := p.path(*ph.owner)
	path.Steps = append(path.Steps, stepOf(ph.head))
	return path
}

// relativePath reads the clause that picks out ph in "the town where I grew up"
// or "the man my sister married", and returns the token after it, or 0.
func (p *parser) relativePath(ph phrase) (Path, int) {
	if ph.end == 0 || p.at(ph.start).word != "the" {
		return Path{}, 0
	}
	c := clause{start: ph.end}
	if oneOf(p.at(c.start).word, "where that which who whom") {
		c.start++
	}
	if p.subject(&c, false); c.verb == "" || c.negated || !c.subject.named() && c.subject.entity.Kind != memory.EntityRole {
		return Path{}, 0
	}
	path := p.path(c.subject)
	path.Steps = append(path.Steps, Step{Role: c.verb, Forward: append(typesOf(p.at(c.verbAt)), c.verb)})
	return path, c.end
}

func typesOf(t token) []string {
	if t.name || t.number() || t.class != noun {
		return nil
	}
	switch step := stepOf(t.word); {
	case oneOf(step.Role, "goal aim ambition plan dream"):
		return []string{memory.EdgeGoal, t.verb.base}
	case t.verb.base == "live":
		return []string{"live", "move", "relocate"}
	case t.verb.base == "marry":
		return stepOf("spouse").Forward
	default:
		return append(step.Forward, t.verb.base)
	}
}
