// Package encode reads English messages into events, entities and the relations
// between them. It is a shallow parser over word lists: pure, deterministic and
// cheap enough to run on every message.
package encode

import (
	"cmp"
	"iter"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A parser reads one message, a sentence at a time.
type parser struct {
	text    string
	self    memory.Entity // who "I" is
	note    bool          // the message speaks of "the user"
	uncased bool          // it is written without capitals
	dates   []dates.Mention
	people  []person

	sentence memory.Span
	tokens   []token
	asking   bool
	nested   int
}

// A clause is a verb with its subject and complements. One without a verb holds
// the phrases that belong to no other.
type clause struct {
	start, end  int
	subject     phrase
	partner     phrase // "Tomas" in "Ilse and Tomas got married"
	verb        string // the last of a chain: "learn" in "want to learn"
	verbAt      int
	governor    string // the first of a chain
	complements []complement

	negated, future, past, imperative bool
	hedged                            bool // it is supposed or doubted, not asserted
	modal                             string
}

type complement struct {
	preposition string
	phrase
}

func newParser(m memory.Message) *parser {
	self := cmp.Or(m.Speaker, memory.UserName)
	if m.Speaker == "" && m.Role != "" && m.Origin == "" {
		self = string(m.Role)
	}
	return &parser{
		text:    m.Text,
		uncased: !strings.ContainsFunc(m.Text, func(r rune) bool { return r != 'I' && unicode.IsUpper(r) }),
		self:    memory.Entity{Name: self, Kind: memory.EntitySpeaker},
		note:    m.Origin != "",
		dates:   dates.Find(m.Text, m.Time),
	}
}

func (p *parser) at(i int) token { return at(p.tokens, i) }

// sentences yields the clauses of each sentence, with p set to that sentence.
func (p *parser) sentences() iter.Seq[[]clause] {
	return func(yield func([]clause) bool) {
		fenced := false
		for _, sentence := range text.Sentences(p.text) {
			said := p.text[sentence.Start:sentence.End]
			fence := strings.HasPrefix(said, "```")
			if fenced = fenced != fence; fenced || fence {
				continue
			}
			for len(p.dates) > 0 && p.dates[0].End <= sentence.Start {
				p.dates = p.dates[1:]
			}
			p.sentence, p.tokens = sentence, tokenize(p.tokens[:0], p.text, sentence, p.dates)
			if p.uncased {
				guessNames(p.tokens)
			}
			p.asking = strings.HasSuffix(strings.TrimRight(said, `!"”) `), "?") || p.opensAsQuestion()
			if !yield(p.clauses()) {
				return
			}
		}
	}
}

func (p *parser) opensAsQuestion() bool {
	first, second := p.at(0), p.at(1)
	inverted := func(t token) bool { return t.class == be || t.class == auxiliary || t.class == modal }
	return first.class == question && inverted(second) && p.at(len(p.tokens)-1).word != "!" ||
		inverted(first) && oneOf(second.word, "i you we") && first.word != "had"
}

func (p *parser) clauses() []clause {
	var (
		found            []clause
		loose            clause
		hedged, inverted bool
		opening          = true // nothing but lead-ins since the last clause
	)
	for i := 0; i < len(p.tokens); {
		t := p.at(i)
		hedged = hedged && t.word != "but" || oneOf(t.word, "if unless suppose supposing imagine whether maybe perhaps pretend")
		c := clause{start: i, hedged: hedged}
		verbFirst := opening && !t.name && p.at(i-1).class != question && (t.listed && t.verb.form != third || t.class == negation || t.class == auxiliary) &&
			(t.verb.form != gerund || p.at(i+1).class != be)
		follows := len(found) > 0 && oneOf(p.at(p.before(i)).word, "and but then , who which")
		switch {
		case p.asking && (t.class == be || t.class == auxiliary || t.class == modal) && !follows:
			if c.subject = p.phrase(i+1, true); c.subject.end > 0 {
				inverted = true
				if !p.verbGroup(&c, c.subject.end, true) {
					c.verb, c.end = cmp.Or(t.verb.base, "be"), c.subject.end
				}
				c.past = c.past || oneOf(t.word, "did was were")
			}
		case follows && opening && !t.name && p.verbGroup(&c, i, p.at(i-1).word == "who"):
			previous := found[len(found)-1]
			c.subject, c.imperative = previous.subject, previous.imperative
			c.future, c.hedged = c.future || previous.future && !c.past, c.hedged || previous.hedged && p.at(i-1).word != "but"
			if n := len(previous.complements); n > 0 && p.at(p.before(i)).class == question {
				c.subject = previous.complements[n-1].phrase
			}
		case verbFirst && p.verbGroup(&c, i, false):
			// "Moved to Ghent" leaves out "I", and "Run the tests" leaves out "you".
			if c.imperative = !c.past && t.verb.form != gerund && !oneOf(c.verb, "love hope sound look wish need want"); !c.imperative {
				c.subject.entity = p.self
			}
		default:
			p.subject(&c, inverted)
		}
		switch {
		case c.verb != "":
			p.remember(c.subject, true)
			p.complements(&c)
			found, i, opening, inverted = append(found, c), c.end, true, false
		case c.subject.end > 0:
			p.remember(c.subject, false)
			loose.complements = append(loose.complements, complement{phrase: c.subject})
			loose.hedged, i, opening = hedged, c.subject.end, false
		default:
			opening = t.class == punctuation || t.class == conjunction || t.class == question || opening && t.class != preposition && t.class != determiner
			i++
		}
	}
	if len(loose.complements) > 0 {
		found = append(found, loose)
	}
	return found
}

// before returns the nearest token before i that is no adverb or date.
func (p *parser) before(i int) int {
	for i--; p.at(i).class == adverb || p.at(i).class == when; {
		i--
	}
	return i
}

// subject reads one subject, or two with "and" between them, and then their verb.
func (p *parser) subject(c *clause, certain bool) {
	if c.subject = p.phrase(c.start, true); c.subject.end == 0 {
		return
	}
	if p.at(c.subject.end).word != "and" {
		p.verbGroup(c, c.subject.end, certain || c.subject.pronoun)
	} else if partner := p.phrase(c.subject.end+1, true); partner.end > 0 && p.at(p.before(c.start)).class != preposition && p.verbGroup(c, partner.end, false) {
		c.partner = partner
	}
}

// verbGroup reads auxiliaries, adverbs and a chain of verbs at i into c. If
// certain, any word in the verb's place is taken as one.
func (p *parser) verbGroup(c *clause, i int, certain bool) bool {
	got := *c
	helper, helperEnd := "", 0
	for ; ; i++ {
		t := p.at(i)
		switch {
		case t.class == negation, t.word == "no" && p.at(i+1).word == "longer":
			got.negated = true
		case t.class == be:
			helper, got.past = "be", got.past || t.word == "was" || t.word == "were"
		case t.class == auxiliary:
			helper, got.past = cmp.Or(t.verb.base, "have"), got.past || t.verb.form == past
		case t.class == modal:
			got.modal, got.negated, certain = t.word, got.negated || t.word == "cannot", true
			got.future = got.future || oneOf(t.word, "will 'll shall gonna")
			got.hedged = got.hedged || oneOf(t.word, "may might would 'd") || t.word == "could" && p.at(i+1).class != negation
		case t.class == adverb, t.class == when && helper == "", t.word == "both" || t.word == "all",
			t.class == noun && !t.name && !t.listed && strings.HasSuffix(t.word, "ly") && p.at(i+1).listed:
			got.hedged = got.hedged || oneOf(t.word, "maybe perhaps probably")
			continue
		default:
			if p.isVerb(i, helper, certain) {
				got.verb, got.verbAt, got.end = t.verb.base, i, i+1
				got.past = got.past || t.verb.form == past
				p.chain(&got)
			} else if helper != "" {
				got.verb, got.verbAt, got.end = helper, helperEnd-1, helperEnd
				p.chain(&got)
			} else {
				return false
			}
			*c = got
			return true
		}
		helperEnd = i + 1
	}
}

// isVerb decides whether token i is the main verb after the given helper.
func (p *parser) isVerb(i int, helper string, certain bool) bool {
	t := p.at(i)
	if t.class != noun || t.name || t.number() {
		return false
	}
	switch helper {
	case "be":
		return t.verb.form == gerund && (t.listed || p.at(i+1).class != punctuation) || t.verb.form == past && (t.listed || p.at(i+1).word == "to")
	case "have":
		return t.verb.form == past || oneOf(t.word, "run read put set quit come become")
	case "do":
		return t.verb.form == base && (t.listed || p.at(i-1).class == negation)
	}
	return t.listed || certain || t.verb.form == past || t.verb.form == third && p.at(i-1).class == noun
}

// chain follows "want to learn" and "started learning" to the last verb.
func (p *parser) chain(c *clause) {
	for {
		i := c.end
		if c.verb == "use" && p.at(i).word == "to" && p.at(i-1).word == "used" {
			c.past = true
		}
		next := p.at(i + 1)
		switch linking := oneOf(c.verb, linkingVerbs); {
		case p.at(i).word == "to" && !next.name && (next.class == be || next.class == auxiliary ||
			next.class == noun && next.verb.form == base && linking && (next.listed || c.verb != "go" && c.verb != "be") && (c.verb != "go" || p.at(i-1).word == "going")):
			i++
		case oneOf(p.at(i).word, "of about on") && next.verb.form == gerund && !next.name && oneOf(c.verb, "think dream plan work"):
			i++
		case c.verb == "get" && p.at(i).verb.form == past && !p.at(i).name && p.at(i+1).class != noun: // "got married"
		case p.at(i).verb.form == gerund && p.at(i).listed && !p.at(i).name && oneOf(c.verb, "start begin keep stop quit finish consider avoid try"):
		default:
			return
		}
		c.future = c.future || c.verb == "go" || c.verb == "plan"
		c.negated = c.negated || oneOf(c.verb, "stop quit avoid")
		c.governor = cmp.Or(c.governor, c.verb)
		c.verb, c.verbAt, c.end = cmp.Or(p.at(i).verb.base, "be"), i, i+1
	}
}

const linkingVerbs = `want need plan hope try like love prefer decide aim intend wish go have be start begin use manage
	fail forget remember learn continue promise agree save train hate get`

// complements reads the objects and prepositional phrases after c's verb, up to
// the next clause.
func (p *parser) complements(c *clause) {
	governing := ""
	for i := c.end; i < len(p.tokens); {
		t := p.at(i)
		listing := (t.word == "and" || t.word == "," || t.word == "or") && len(c.complements) > 0
		switch {
		case t.class == preposition:
			if next := p.at(i + 1); t.word == "to" && next.listed && next.verb.form == base && !next.name && !oneOf(next.word, "work paint dance") {
				return // "to fix the roof"
			}
			governing, i = t.word, i+1
			continue
		case t.class == adverb, t.class == when:
			i++
			c.end = i
			continue
		case listing:
			if i++; p.at(i).word == "and" {
				i++
			}
			if next := p.at(i); next.listed && !next.name && (next.verb.form != gerund || p.at(i+1).class != punctuation) {
				return
			}
		}
		// A phrase with a verb of its own is the next clause's subject.
		if ph := p.phrase(i, true); ph.end > 0 && (listing || ph.named() || ph.pronoun || ph.entity.Kind == memory.EntityRole || oneOf(c.verb, "think know hear say guess believe hope")) {
			if after := p.at(ph.end); oneOf(t.word, "i we he she they") || after.verb.form != gerund && (after.verb.form != base || listing || after.class != noun) && p.verbGroup(&clause{}, ph.end, false) {
				return
			}
		}
		ph := p.phrase(i, false)
		if ph.end == 0 || listing && ph.pronoun || t.word == "," && !oneOf(p.at(ph.end).word, ", and or") {
			return
		}
		c.negated = c.negated || p.at(i).word == "no" && len(c.complements) == 0
		p.remember(ph, false)
		c.complements = append(c.complements, complement{governing, ph})
		i, c.end = ph.end, ph.end
	}
}
