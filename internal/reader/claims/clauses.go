package claims

import (
	"slices"

	"github.com/rem-rag/remrag/memory"
)

// A mood says whether a clause's speaker stands behind it.
type mood int

const (
	asserted mood = iota
	asked
	unreal // supposed, wished for or merely possible
)

// A clause is a stretch of a sentence between pauses and conjunctions.
type clause struct {
	memory.Span
	words []word // without those that open it
	join  string // the conjunction or semicolon before it
	cues  Cues
	mood  mood
}

func (c clause) first() string {
	if len(c.words) == 0 {
		return ""
	}
	return c.words[0].text
}

// personal reports whether the clause's subject is its speaker or something of theirs.
func (c clause) personal() bool {
	return len(c.words) > 2 && !c.words[0].quoted && slices.Contains([]string{"i", "we", "my", "our"}, c.first())
}

// clauses cuts a sentence and gives each part its cues and mood.
func clauses(words []word, question bool) []clause {
	var all []clause
	start, join := 0, ""
	for i := 0; i <= len(words); i++ {
		pause := i == len(words) || !words[i].quoted && (words[i].text == "," || words[i].text == ";")
		if !pause && (i == start || !opensClause(words, i)) {
			continue
		}
		if i > start {
			all = append(all, newClause(words[start:i], join))
		}
		start, join = i, ""
		if pause && i < len(words) {
			start, join = i+1, words[i].text
		}
	}
	for i := 1; i < len(all); i++ {
		// In "the dogs bark and never tire", the second verb shares the first one's subject.
		before := all[i-1]
		shared := all[i].join == "and" && !before.cues.has(cueImperative) && !before.personal() ||
			!slices.ContainsFunc(all[:i], func(c clause) bool { return hasVerb(c.words) }) && len(all[0].words) > 2 && isTerm(all[0].words[0]) && all[i].join == ","
		// So it does past a parenthesis: "good tools, however old, always pay off".
		shared = shared || i > 1 && before.join != "" && all[i].join == "," && !hasVerb(before.words) && len(all[i-2].words) > 1 &&
			!all[i-2].cues.has(cueImperative|cueSuppose|cueSelf|cueGroup) && !in("preposition", all[i-2].first()) && !in("wh", all[i-2].first())
		if first := all[i].first(); shared && (first == "always" || first == "never") {
			all[i].cues &^= cueImperative | cueStanding
		}
	}
	setMoods(all, question)
	return all
}

// opensClause reports whether words[i] is a conjunction with a clause after it.
func opensClause(words []word, i int) bool {
	if words[i].quoted || i+2 >= len(words) || in("opener", words[i-1].text) && words[i-1].text != "now" {
		return false
	}
	next := words[i+1].text
	switch w := words[i].text; w {
	case "and":
		// Not in "Ana and I", which is one subject.
		return (next == "i" || next == "we" || next == "my" || next == "our" || next == "never" || next == "always") &&
			i > 2 && !in("kin", words[i-1].text) && hasVerb(words[:i]) && (next != "my" && next != "our" || hasVerb(words[i:]))
	case "now":
		return next == "that" || next == "i" || next == "we"
	case "but", "because":
		return true
	default:
		return in("joiner", w) && (in("subject", next) || in("aux", next) || in("order", next) || in("wh", next) ||
			next == "please" || next == "no" || next == "never" || next == "only")
	}
}

func hasVerb(words []word) bool {
	return slices.ContainsFunc(words, func(w word) bool {
		return w.text == "i" || w.text == "we" || in("aux", w.text) || in("order", w.text) || isPast(w.text)
	})
}

func newClause(words []word, join string) clause {
	c := clause{Span: memory.Span{Start: words[0].Start, End: words[len(words)-1].End}, join: join}
	c.cues = findCues(words) & (cuesOfChange | cueAlso | cueStanding)
	if w := words[0].text; len(words) > 1 && (w == "and" || in("joiner", w) || in("reason", w)) {
		c.join = w
		if w == "and" || w == "but" {
			c.Start = words[1].Start
		}
	}
	c.words = withSubject(trimOpeners(words))
	c.cues |= findCues(c.words)
	if isImperative(c.words) {
		c.cues |= cueImperative
	}
	if isAnothers(c) {
		c.cues |= cueOther
	}
	return c
}

// isAnothers reports whether a clause is about a third person or what is theirs:
// "my sister has...", "Ana's flat is...", "Ana keeps her...".
func isAnothers(c clause) bool {
	words := c.words
	subject := words[:findVerb(c)]
	for i, w := range subject {
		// Not "my client list", where the person only qualifies a thing, nor "for my son".
		if in("preposition", w.text) && w.text != "of" {
			break
		}
		if last := i+1 == len(subject); in("kin", w.text) && (last || subject[i+1].name || !isTerm(subject[i+1]) || in("kin", subject[i+1].text) || i+2 == len(subject) && i > 0) {
			return true
		}
	}
	for i, w := range words {
		switch {
		case w.text == "i" || w.text == "we" || w.text == "me" || w.text == "us":
			return false
		case w.text == "his" || w.text == "her" || w.text == "their":
			return !in("order", words[0].text) && words[0].text != "my" && words[0].text != "our" || i > 2 && words[i-2].name
		case w.name && i == 0 && len(words) > 3 && words[1].text == "'s":
			next := words[2].text
			return !in("determiner", next) && !in("preposition", next) && !isPast(next) && !isAdverb(next) && !words[2].number() && !in("common", next) &&
				slices.ContainsFunc(words[3:], func(w word) bool { return in("aux", w.text) })
		}
	}
	return false
}

// preambles lead into a clause and leave its meaning alone.
var preambles = [][]string{
	{"from", "now", "on"}, {"from", "here", "on"}, {"going", "forward"}, {"in", "future"}, {"in", "the", "future"},
	{"by", "the", "way"}, {"these", "days"}, {"remember", "that"}, {"remember", "to"}, {"remember"}, {"keep", "in", "mind"},
	{"bear", "in", "mind"}, {"you", "should", "know"}, {"make", "sure", "to"}, {"make", "sure", "you"}, {"be", "sure", "to"},
	{"do", "not", "forget", "that"}, {"turns", "out"}, {"so", "you", "know"}, {"did", "i", "mention"},
}

func trimOpeners(words []word) []word {
	for len(words) > 0 {
		i := slices.IndexFunc(preambles, func(p []string) bool {
			return len(words) >= len(p) && slices.EqualFunc(p, words[:len(p)], func(s string, w word) bool { return s == w.text })
		})
		switch first := words[0].text; {
		case i >= 0:
			words = words[len(preambles[i]):]
		case !in("opener", first):
			return words
		case (first == "that" || first == "which" || first == "as" || first == "update" || first == "note") &&
			len(words) > 1 && !slices.Contains([]string{"i", "we", "my", "our", "that"}, words[1].text):
			return words
		default:
			words = words[1:]
		}
	}
	return words
}

// withSubject restores the "I" that people leave out: "been learning Welsh", "allergic to nuts".
func withSubject(words []word) []word {
	if len(words) < 3 {
		return words
	}
	var missing []string
	switch words[0].text {
	case "been":
		missing = []string{"i", "have"}
	case "allergic", "living":
		missing = []string{"i", "am"}
	case "severely", "deathly", "highly":
		if words[1].text == "allergic" {
			missing = []string{"i", "am"}
		}
	case "moved", "started", "switched", "bought", "joined", "adopted", "hate":
		missing = []string{"i"}
	}
	if missing == nil {
		return words
	}
	restored := make([]word, 0, len(missing)+len(words))
	for _, s := range missing {
		restored = append(restored, word{text: s, quoted: words[0].quoted})
	}
	return append(restored, words...)
}

func isImperative(words []word) bool {
	switch {
	case len(words) < 2 || words[0].quoted:
		return false
	case words[0].text == "do" && words[1].text == "not":
		return len(words) > 2
	case words[0].text == "always" || words[0].text == "never":
		return !isPast(words[1].text) && !in("determiner", words[1].text) && len(words) > 2
	case words[0].text == "only" || words[0].text == "stop":
		return in("order", words[1].text) || words[0].text == "stop"
	case !in("order", words[0].text) && !in("task", words[0].text):
		return false
	}
	// Many verbs are nouns too: "Release day is Monday".
	for _, w := range words[1:min(len(words), 4)] {
		if in("subject", w.text) || in("wh", w.text) || w.text == "me" {
			break
		}
		if in("aux", w.text) || w.text == "'s" || w.text == "got" {
			return false
		}
	}
	return true
}

func setMoods(all []clause, question bool) {
	current, supposing, sawQuestion := asserted, false, false
	for i := range all {
		c := &all[i]
		switch {
		case c.cues.has(cueSuppose):
			current, supposing = unreal, true
		case supposing && c.cues.has(cueImperative) && !c.cues.has(cueTask):
			current = asserted // "If it fails, tell me"
		case supposing:
		case c.cues.has(cueAsks) && (question || i == 0 || c.first() != "which" && c.first() != "who" && c.first() != "where"):
			current, sawQuestion = asked, true
		case c.cues.has(cueHedge) && !c.cues.has(cueSafety|cueDirects) && (!c.cues.has(cueImperative) || !c.cues.has(cueStanding)):
			current = unreal
		case question && !sawQuestion && i == len(all)-1:
			current = asked
		case current == asked && c.personal() && c.join != "and" && c.join != "but", current == unreal && (c.join == "but" || c.join == ";"),
			c.personal() && in("reason", c.join):
			current = asserted
		}
		c.mood = current
	}
}

// statements groups a sentence's clauses by the claim that they make. Only a
// second statement about the speaker, or a second standing order, starts a new one.
func statements(all []clause) [][]clause {
	var groups [][]clause
	start, complete := 0, false
	for i, c := range all {
		stands := c.mood == asserted && (c.personal() || c.cues.has(cueRelation) || c.cues.has(cueImperative) && c.cues.has(cueStanding))
		if stands && complete && (c.join == "and" || c.join == ";" || c.join == "but" && !c.cues.has(cuesOfChange)) {
			groups, start, complete = append(groups, all[start:i]), i, false
		}
		complete = complete || stands
	}
	return append(groups, all[start:])
}
