package claims

import (
	"slices"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

const (
	statedConfidence = 0.9
	notedConfidence  = 0.7
	softConfidence   = 0.6
)

// read returns the claim that a group of clauses makes, if it makes one.
func (s setting) read(group []clause) (Claim, bool) {
	var said []clause
	var cues, all Cues
	for _, c := range group {
		all |= c.cues
		switch {
		case c.mood == asserted:
			said, cues = append(said, c), cues|c.cues
		case c.mood == asked && mentionsChange(c), c.mood == asked && len(group) == 1 && !s.chatty && slices.ContainsFunc(c.words, isPossessive):
			said, cues = append(said, c), cues|c.cues&^cueAsks|cueMention
		}
	}
	var claim Claim
	var head clause
	for _, c := range said {
		kind, rule := s.classify(c, cues|all&cueEvery)
		if kind == Remark && all.has(cueTask|cueAsks) && len(group) > 1 && in("preposition", c.first()) && !hasVerb(c.words) {
			continue // the tail of a request
		}
		if weight(kind, rule) > weight(claim.Kind, claim.Rule) {
			claim.Kind, claim.Rule, head = kind, rule, c
		}
	}
	if claim.Kind == "" {
		return claim, false
	}
	if head.cues.has(cueImperative) && all.has(cueSuppose) {
		said = group // the condition is part of the instruction
	}
	// Whom it is about, and whether it denies, are read from the clause that carries it.
	const ofHead = cueOther | cueAsks | cueNegation | cueImperative | cueTask | cueReaction | cueGoal | cueFuture | cueSingle | cuePlural
	cues = cues&^ofHead | head.cues&ofHead
	cues |= grammar(head)
	if s.chatty {
		cues |= cueAside
	}
	if head.join == "and" {
		cues |= cueContinues
	}
	claim.Sketch = sketch(said, cues)
	if n := len(claim.Sketch.terms); n == 0 || n == 1 && claim.Kind == Remark && !cues.has(cuesOfChange|cueSelf|cueGroup) && claim.Sketch.topics == 0 {
		return claim, false
	}
	claim.Done = cues.has(cuesOfEnding) && !cues.has(cueSwitch|cueInstead|cueStart|cueAcquire|cueAmount|cueNew)
	claim.Negative = denies(head) || claim.Done
	switch claim.Confidence = statedConfidence; {
	case cues.has(cueSoft):
		claim.Confidence = softConfidence
	case s.Origin == memory.OriginNote:
		claim.Confidence = notedConfidence
	}
	return claim, true
}

// grammar returns the cues that follow from a clause's form.
func grammar(c clause) (cues Cues) {
	switch {
	case c.cues.has(cueImperative):
		return 0
	case isEvent(c):
		cues |= cueEvent
	case isState(c):
		cues |= cueState
	}
	if rest := predicate(c); isChatter(c) || len(rest) > 2 && slices.ContainsFunc(rest[1:min(len(rest), 4)], isMusing) {
		cues |= cueChatter
	}
	for i, w := range c.words {
		switch {
		case w.text == "i" || w.text == "we" || w.text == "me" || w.text == "us" || isPossessive(w) && i > findVerb(c):
			cues |= cueInvolves
		case w.text == "his" || w.text == "her" || w.text == "their" || w.text == "'s" && i < findVerb(c):
			cues |= cueOwned
		}
	}
	if len(predicate(c)) > 0 {
		cues |= cueFirstPerson
	} else if slices.ContainsFunc(c.words, func(w word) bool { return in("copula", w.text) }) {
		cues |= cueCopula
	}
	return cues
}

func isMusing(w word) bool { return in("mood", w.text) && strings.HasSuffix(w.text, "ing") }

// weight ranks what the clauses of one statement may be taken for.
func weight(kind memory.FactKind, rule memory.RuleKind) int {
	switch {
	case kind == "":
		return 0
	case kind == Remark:
		return 1
	case kind != memory.FactRule:
		return 2
	case !rule.Vital():
		return 3
	}
	return 4
}

// mentionsChange reports whether a question takes a change for granted, as
// "how do I descale my new kettle?" does.
func mentionsChange(c clause) bool {
	for i := 1; i < len(c.words); i++ {
		before, w := c.words[i-1].text, c.words[i].text
		if w == "new" && (before == "my" || before == "our") || (w == "just" || w == "now") && (before == "i" || before == "we") {
			return !c.cues.has(cueHedge)
		}
	}
	return false
}

// classify gives a clause its kind, or none. cues are those of its whole statement.
func (s setting) classify(c clause, cues Cues) (memory.FactKind, memory.RuleKind) {
	if len(c.words) < 2 {
		return "", ""
	}
	if c.mood == asked {
		return Remark, ""
	}
	if rule := s.rule(c, cues); rule != "" {
		return memory.FactRule, rule
	}
	if c.cues.has(cueImperative) {
		// A request tells something too, if it announces a change or is about the speaker's own affairs.
		if s.brief && s.Speaker == "" && (!c.cues.has(cueTask) || cues.has(cuesOfBreak|cueLasting|cueGroup|cueSole) || slices.ContainsFunc(c.words, isPossessive) || isGeneric(c)) {
			return Remark, ""
		}
		return "", ""
	}
	if kind := s.personalKind(c, cues); kind != "" {
		return kind, ""
	}
	own := c.cues.has(cueSelf | cueGroup)
	switch {
	case c.cues.has(cueTask) && !c.personal(), c.cues.has(cueTask) && !s.brief, isChatter(c) && !c.cues.has(cuesOfBreak|cueNow) && (s.chatty || s.Speaker != "" || c.cues.has(cueReaction) && !own && !c.cues.has(cueDirects) && !slices.ContainsFunc(c.words, isValue)):
		return "", ""
	case s.Origin == memory.OriginNote && !c.cues.has(cueOther):
		return memory.FactProfile, ""
	case s.brief && s.Project != "" && !own && !c.cues.has(cueOther) && !isEvent(c) && slices.ContainsFunc(c.words, isLinking):
		return memory.FactDecision, ""
	case s.brief && s.Speaker == "", own && (c.personal() && !isEvent(c) || cues.has(cuesOfChange)), s.brief && cues.has(cuesOfBreak):
		return Remark, ""
	}
	return "", ""
}

// isGeneric reports whether an imperative is about a kind of thing, as "write
// dates in full" is, and so holds beyond one request.
func isGeneric(c clause) bool {
	for i, w := range c.words[1:min(len(c.words), 4)] {
		if !isTerm(w) && w.text != "things" || w.number() {
			return false
		}
		if w.text != plainVerb(w.text) && !w.name {
			return in("order", c.first()) && (i+2 == len(c.words) && i > 0 || i+2 < len(c.words) && in("manner", c.words[i+2].text))
		}
	}
	return false
}

func isValue(w word) bool { return w.name || w.number() }

func isPossessive(w word) bool { return w.text == "my" || w.text == "our" }

func isLinking(w word) bool { return in("copula", w.text) || w.text == "uses" || w.text == "runs" }

func (s setting) rule(c clause, cues Cues) memory.RuleKind {
	past := c.cues.has(cueUsedTo | cueBackThen | cueNoLonger)
	switch {
	case s.roleplay:
		return ""
	case past || c.cues.has(cueOther) && !c.cues.has(cueRelation):
	case c.cues.has(cueSafety) && (!c.cues.has(cueEnd) || c.first() == "i" && !isEvent(c)):
		return memory.RuleSafety
	case c.cues.has(cueAccess):
		return memory.RuleAccess
	case c.cues.has(cueDiet):
		return memory.RuleDiet
	}
	switch {
	case !s.instructs(c, cues):
		return ""
	case c.cues.has(cueForbids):
		return memory.RuleProhibition
	}
	return memory.RuleInstruction
}

// instructs reports whether a clause tells the assistant how to behave beyond the task at hand.
func (s setting) instructs(c clause, cues Cues) bool {
	imperative := c.cues.has(cueImperative)
	if !imperative && !c.cues.has(cueDirects) || c.cues.has(cueIdiom) {
		return false
	}
	verb := c.first()
	for _, w := range c.words {
		if verb = w.text; !slices.Contains([]string{"do", "not", "always", "never", "only", "ever"}, verb) {
			break
		}
	}
	if s.Speaker != "" {
		// People who talk to each other say "never lose hope" and "keep smiling".
		return cues.has(cueStanding) && (in("order", verb) && verb != "be" && verb != "keep" || cues.has(cueLasting))
	}
	switch {
	case cues.has(cueStanding):
		return s.brief || !s.task || cues.has(cueLasting) // a long prompt's "always" is about its own task
	case !s.brief || cues.has(cueDeictic|cueTemporary) || s.task && !c.cues.has(cueTask):
		return false
	case c.cues.has(cueDirects):
		return !c.cues.has(cueTask) || cues.has(cueEvery)
	case c.cues.has(cueTask):
		return s.Project != "" && isGeneric(c)
	case c.cues.has(cueForbids):
		return in("contact", verb) || in("habitual", verb) || cues.has(cueNoLonger)
	}
	return in("habitual", verb) || cues.has(cueEvery) || s.Project != ""
}

// personalKind returns the kind of fact that a clause states about its speaker, if any.
func (s setting) personalKind(c clause, cues Cues) memory.FactKind {
	switch {
	case s.roleplay, c.cues.has(cueOther) && !c.cues.has(cueRelation), c.cues.has(cueReaction):
		return ""
	case c.cues.has(cueDecides):
		return memory.FactDecision
	case c.cues.has(cueGoal):
		return memory.FactGoal
	case c.cues.has(cuePrefers | cueDislikes):
		return memory.FactPreference
	case c.cues.has(cuePassing|cueTask) || cues.has(cueBackThen) && isEvent(c) && !c.cues.has(cueProfile):
		return ""
	case c.cues.has(cueProfile | cueRelation), isState(c):
		return memory.FactProfile
	}
	return ""
}

// predicate returns the words after a clause's "I" or "we", without the adverbs that lead them.
func predicate(c clause) []word {
	i := slices.IndexFunc(c.words, func(w word) bool { return !w.quoted && (w.text == "i" || w.text == "we") })
	if i < 0 || i > 0 && !in("preposition", c.first()) && !in("calendar", c.first()) && !isAdverb(c.first()) {
		return nil
	}
	return skipAdverbs(c.words[i+1:])
}

func skipAdverbs(words []word) []word {
	for len(words) > 0 && (isAdverb(words[0].text) && words[0].text != "a" || words[0].text == "never" ||
		words[0].text == "no" || words[0].text == "longer") {
		words = words[1:]
	}
	return words
}

// isState reports whether a clause says what its speaker is, has or regularly does.
func isState(c clause) bool {
	if c.personal() && (c.first() == "my" || c.first() == "our") {
		return !isEvent(c) && !c.cues.has(cueFuture) && slices.ContainsFunc(c.words[2:], func(w word) bool {
			return in("copula", w.text) || w.text == "has" || w.text == "are" || w.text != plainVerb(w.text)
		})
	}
	rest := predicate(c)
	if len(rest) > 2 && rest[0].text == "do" && rest[1].text == "not" {
		rest = skipAdverbs(rest[2:])
	}
	if len(rest) < 2 {
		return len(rest) == 1 && in("habit", rest[0].text) && !in("aux", rest[0].text) && !in("mental", rest[0].text)
	}
	verb, after := rest[0].text, skipAdverbs(rest[1:])
	if len(after) > 1 && after[0].text == "not" {
		after = skipAdverbs(after[1:])
	}
	switch {
	case len(after) == 0 || in("pronoun", after[0].text):
		return false
	case verb == "am" || verb == "are":
		return !in("mood", after[0].text) && !c.cues.has(cueTemporary|cueFuture)
	case verb == "have":
		return !isPast(after[0].text)
	}
	return in("habit", verb) && !in("mental", verb) || verb == "get" && c.cues.has(cueEvery) ||
		!in("mental", verb) && !isPast(verb) && !in("aux", verb) && !c.cues.has(cueRecent)
}

// isEvent reports whether a clause's first verb is in the past.
func isEvent(c clause) bool {
	for i, w := range c.words {
		switch {
		case w.text == "was" || w.text == "were":
			return true
		case in("copula", w.text) && w.text != "'s", w.text == "been" && i+1 < len(c.words) && strings.HasSuffix(c.words[i+1].text, "ing"):
			return false
		case w.text == "got" && slices.ContainsFunc(c.words[max(i-2, 0):i], func(w word) bool { return w.text == "have" }):
			return false
		case w.text == "been":
		case in("modal", w.text):
			return false
		case w.text == "put" || w.text == "cut" || w.text == "used" || w.text == "named" || w.text == "called" && i > 1:
			// These tell no tense.
		case isPast(w.text):
			return i == 0 || !in("determiner", c.words[i-1].text)
		case i > 0 && w.text != "have" && in("habit", w.text) && (c.words[i-1].text == "i" || c.words[i-1].text == "we"):
			return false
		}
	}
	return false
}

// isChatter reports whether a clause reacts to the conversation, or voices a passing thought.
func isChatter(c clause) bool {
	if c.cues.has(cueReaction) {
		return c.first() != "there" && c.first() != "your" && (!c.cues.has(cueSelf|cueGroup) || !slices.ContainsFunc(c.words, word.number))
	}
	rest := predicate(c)
	if len(rest) == 0 {
		return false
	}
	if after := skipAdverbs(rest[1:]); len(after) > 0 && (rest[0].text == "am" || rest[0].text == "are") {
		return in("mood", after[0].text) && !strings.HasSuffix(after[0].text, "ing") && !slices.Contains([]string{"not", "off", "done", "back"}, after[0].text)
	}
	return in("mental", rest[0].text) && !slices.Contains([]string{"get", "can", "must", "need", "want", "find"}, rest[0].text)
}

// denies reports whether a clause's own verb is negative.
func denies(c clause) bool {
	return c.cues.has(cueDislikes|cueForbids) ||
		slices.ContainsFunc(c.words[:min(len(c.words), 6)], func(w word) bool { return in("negation", w.text) && w.text != "without" })
}
