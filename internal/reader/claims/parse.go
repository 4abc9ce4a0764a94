package claims

import (
	"slices"
	"strings"
)

// parse guesses what part each word of a clause plays, and returns their term
// flags. It knows only function words and common verbs, and is often wrong: the
// model learns how far to trust it.
func parse(c clause) []term {
	words := c.words
	flags := make([]term, len(words))
	verb := findVerb(c)
	role, givenUp := termSubject, 0
	for i, w := range words {
		switch {
		case i < verb:
		case i == verb, role == termVerb && !isTerm(words[i-1]) && isVerbAfter(words, i):
			role = termVerb
		case prepositionRole(w.text) != 0:
			role = prepositionRole(w.text)
		case role == termVerb && (isTerm(w) || in("determiner", w.text)):
			role = termObject
		}
		flags[i] = role | kindOfWord(words, i)
		if in("givesup", w.text) {
			givenUp = 3
		} else if w.text == "to" || w.text == "for" || w.text == "and" || w.text == "with" {
			givenUp = 0
		} else if givenUp > 0 {
			flags[i] |= termGivenUp
			givenUp--
		}
	}
	invert(words, flags, verb)
	markHead(words, flags)
	markTarget(words, flags)
	return flags
}

func kindOfWord(words []word, i int) (flags term) {
	switch w := words[i]; {
	case in("calendar", w.text):
		flags = termCalendar
	case w.number() && (strings.Contains(w.text, ":") || strings.HasSuffix(w.text, "m") && strings.ContainsAny(w.text, "ap")):
		flags = termClock
	case w.number():
		flags = termQuantity
	case w.name:
		flags = termName
	case in("kin", w.text):
		flags = termPerson
	case in("common", w.text):
		flags = termCommon
	}
	if i > 0 && (isTerm(words[i-1]) || words[i-1].text == "'s") {
		flags |= termJoined
	}
	return flags
}

func prepositionRole(w string) term {
	switch w {
	case "in", "on", "at", "under", "near", "behind":
		return termAt
	case "to", "into", "onto", "until":
		return termTo
	case "for", "every", "each", "per", "before", "after", "when", "whenever":
		return termFor
	case "with", "by", "through", "via", "as", "without":
		return termWith
	case "from":
		return termFrom
	case "of", "about":
		return termOf
	}
	return 0
}

// findVerb returns where a clause's subject ends.
func findVerb(c clause) int {
	if c.cues.has(cueImperative) {
		return 0
	}
	firstPreposition := -1
	for i, w := range c.words[:min(len(c.words), 10)] {
		afterNoun := i > 0 && !in("determiner", c.words[i-1].text) && !in("preposition", c.words[i-1].text) && c.words[i-1].text != "'s"
		switch {
		case w.text == "i" || w.text == "we":
			return i
		case in("aux", w.text), w.text == "now" && i > 0, isPast(w.text) && (i == 0 || afterNoun):
			return i
		case w.text == "'s" && i+1 < len(c.words) && (!isTerm(c.words[i+1]) || c.words[i+1].number() || isPast(c.words[i+1].text)):
			return i
		case afterNoun && !w.name && in("verb", plainVerb(w.text)) && (w.text != plainVerb(w.text) || strings.HasSuffix(c.words[i-1].text, "s")) &&
			(i+1 == len(c.words) || !in("aux", c.words[i+1].text)):
			return i
		case i > 0 && in("kin", c.words[i-1].text) && !w.name && w.text != plainVerb(w.text) && w.text != "'s":
			return i
		case i > 1 && c.words[i-1].number() && isTerm(c.words[i-2]) && w.text != plainVerb(w.text) && !in("period", w.text):
			return i // "locker 31 contains"
		case firstPreposition < 0 && i > 0 && in("preposition", w.text):
			firstPreposition = i
		}
	}
	if firstPreposition > 0 {
		return firstPreposition
	}
	return min(len(c.words), 2)
}

// isVerbAfter reports whether words[i], which follows only a pronoun, auxiliaries and adverbs, is still the verb.
func isVerbAfter(words []word, i int) bool {
	w := words[i].text
	if !isTerm(words[i]) {
		return !in("determiner", w) && prepositionRole(w) == 0
	}
	before := i - 1
	for before > 0 && (isAdverb(words[before].text) || in("negation", words[before].text)) {
		before--
	}
	if last := words[before].text; in("copula", last) || last == "have" || last == "has" || last == "been" {
		return isPast(w) || strings.HasSuffix(w, "ing")
	}
	return !words[i].name && !words[i].number()
}

// invert reads "Marin is my dentist" as "my dentist is Marin".
func invert(words []word, flags []term, verb int) {
	if verb == 0 || verb+2 >= len(words) || !in("copula", words[verb].text) || isPossessive(words[0]) || words[0].text == "the" {
		return
	}
	if rest := skipAdverbs(words[verb+1:]); len(rest) == 0 || !isPossessive(rest[0]) && (len(rest) < 2 || rest[0].text != "the" || rest[1].text != "only") {
		return
	}
	for i := range flags {
		switch {
		case flags[i]&termSubject != 0:
			flags[i] ^= termSubject | termObject
			if i == 0 && !in("determiner", words[0].text) && flags[i]&termValue == 0 {
				flags[i] |= termName
			}
		case flags[i]&termObject != 0:
			flags[i] ^= termSubject | termObject
		}
	}
}

func markHead(words []word, flags []term) {
	head := -1
	for i, w := range words {
		if flags[i]&termSubject == 0 {
			continue
		}
		if head >= 0 && in("preposition", w.text) {
			break
		}
		if isTerm(w) && !w.number() {
			head = i
		}
	}
	if head >= 0 {
		flags[head] |= termHead
	}
}

// markTarget flags what the first verb of change acts on: the noun phrase after
// it, or else the subject.
func markTarget(words []word, flags []term) {
	at := slices.IndexFunc(words, func(w word) bool { return in("changeverb", w.text) })
	if at < 0 {
		return
	}
	flags[at] |= termCue
	found := false
	for i := at + 1; i < len(words); i++ {
		w := words[i].text
		if isTerm(words[i]) && !in("period", w) && !in("calendar", w) {
			flags[i], found = flags[i]|termTarget, true
		} else if found && w != "'s" || w == "to" || w == "on" || w == "in" || w == "for" || w == "and" {
			break
		}
	}
	for i := 0; i < at && !found; i++ {
		flags[i] |= termTarget
	}
}
