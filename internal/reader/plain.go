package reader

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// Plain reads plainly worded rules, facts and changes with no model. It would
// rather miss a statement than make one up, and gives no clauses.
type Plain struct{}

// plainConfidence is that of every statement that has a known wording.
const plainConfidence = 0.8

var (
	// handsOver ends the speaker's own words: what follows is pasted or drafted.
	handsOver = regexp.MustCompile(`(?i)^\W*(?:(?:begin )?forwarded message|original message|fwd?:|from:|dear \pL+,?$)|` +
		`\b(?:wrote|writes|said|says|sent me|translate|proofread|rewrite|summari[sz]e)\b[^:]{0,40}:(?:\s|$)`)
	unmeant = regexp.MustCompile(`(?i)^\W*(?:if|what if|suppose|imagine|pretend|say|let's say|i wish)\b|^["“]|\b(?:jk|just kidding)\b`)
	// nextPart begins, at its group, a part of a sentence that may stand alone.
	nextPart  = regexp.MustCompile(`(?i)(?:[,;]|,? (?:and|but|so)| [-–—]) (i\b|my |we |what |which |how |any |can you |could you )`)
	opening   = regexp.MustCompile(`(?i)^(?:[-*•] |(?:also|and|but|so|oh|ok|okay|well|hi|hey|btw|by the way|fyi|actually|please|pls|update|note|remember(?: that)?)\b[,:!]? )*`)
	valueEnd  = regexp.MustCompile(`(?i)[.!…]*$|[;(]|, |\s(?:because|since|so|but|which|who|when|now|any ?more|again|instead|too|these days|until|from now on|today|yesterday|(?:last|next|this) \w+)\b`)
	vague     = regexp.MustCompile(`(?i)^(?:it|its|that|this|these|those|them|you|your|him|her|what|how|when|if|so|not|no|the (?:idea|way|sound))\b`)
	qualifier = regexp.MustCompile(`(?i)\b(?:from now on|(today|tonight|right now|this (?:time|one|morning))|(until|for now|this week)|(any ?more)|(now|these days|instead)|(also))\b`)

	heading = regexp.MustCompile(`(?i)^[#* ]*(?:here(?:['’]s| is| are) )?(?:the |our |my )?(?:(?:steps|procedure|checklist) (?:to|for)|how (?:to|i|we)|to) ([^:,?]{2,80})(?::\**|, first\b)`)
	laterOn = regexp.MustCompile(`(?i)^(?:[-*•]|\d{1,2}[.)]|first|then|next|after that|finally),? `)
	then    = regexp.MustCompile(`(?i)(?:[,;]? (?:and )?(?:then|finally),?| ->| →|;|,(?: and)?) `)

	capitalized = regexp.MustCompile(`\p{Lu}[\pL\d]+(?:[ -]\p{Lu}[\pL\d]+)*`)
)

// Read returns one reading for each turn.
func (Plain) Read(ctx context.Context, turns []Turn) ([]Reading, error) {
	readings := make([]Reading, len(turns))
	for i, turn := range turns {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		readings[i] = Plainly(turn.Message)
	}
	return readings, nil
}

// Plainly returns what [Plain] makes of a message.
func Plainly(m memory.Message) Reading {
	r, sentences := Reading{Version: PlainVersion}, prose(m)
	if len(sentences) > 0 {
		r.Dates = dates.Find(m.Text, m.Time)
	}
	own, inTask := true, false
	for _, sentence := range sentences {
		said := Words(m.Text, sentence)
		own = own && !handsOver.MatchString(said)
		var found []Statement
		voice := Own
		if !own {
			voice = Quoted
		} else if unmeant.MatchString(said) {
			voice = Supposed
		} else {
			if roleWord(m) != "assistant" {
				found = plainSteps(m.Text, sentence, inTask)
			}
			if inTask = len(found) > 0; !inTask {
				found = plainStatements(m, sentence)
			}
		}
		if len(found) == 0 {
			found = []Statement{{Span: sentence, Attribute: memory.AttributeOther, Voice: voice}}
		}
		for _, s := range found {
			if s.Sentence, s.Quote = sentence, s.Span; len(found) == 1 {
				s.Quote = sentence
			}
			r.Statements = append(r.Statements, s)
		}
		r.Names = append(r.Names, plainNames(m.Text, sentence)...)
	}
	return r
}

// plainStatements reads each part of a sentence, but for one that asks.
func plainStatements(m memory.Message, sentence memory.Span) (found []Statement) {
	rest := sentence
	for rest.Start < rest.End {
		part := rest
		if at := nextPart.FindStringSubmatchIndex(Words(m.Text, rest)); at != nil {
			part.End, rest.Start = rest.Start+at[0], rest.Start+at[2]
		} else {
			rest.Start = rest.End
		}
		if s, ok := plainStatement(m, part); ok && !strings.Contains(Words(m.Text, part), "?") {
			found = append(found, s)
		}
	}
	return found
}

// plainStatement reads a part by the first wording that fits it.
func plainStatement(m memory.Message, part memory.Span) (Statement, bool) {
	part.Start += len(opening.FindString(Words(m.Text, part)))
	said := Words(m.Text, part)
	for _, w := range wordingsOf(m) {
		at := w.pattern.FindStringSubmatchIndex(said)
		if at == nil {
			continue
		}
		group := func(name string) (span memory.Span) {
			if i := w.pattern.SubexpIndex(name); i > 0 && at[2*i] >= 0 {
				span = memory.Span{Start: part.Start + at[2*i], End: part.Start + at[2*i+1]}
			}
			return span
		}
		s, value := w.means, group("value")
		value.End = value.Start + valueEnd.FindStringIndex(Words(m.Text, value))[0]
		if s.Attribute == "" || value.Start == value.End || vague.MatchString(Words(m.Text, value)) {
			return s, false
		}
		s.Span, s.Values, s.About, s.Confidence = part, []memory.Span{value}, Words(m.Text, group("about")), plainConfidence
		if s.Rule != "" {
			s.RuleConfidence = plainConfidence
		}
		if s.Attribute != Promise && s.Attribute != Done {
			s.qualify(said)
		}
		return s, true
	}
	return Statement{}, false
}

// qualify takes note of the words that say how long s holds, or that it is a change.
func (s *Statement) qualify(said string) {
	for _, word := range qualifier.FindAllStringSubmatch(said, -1) {
		switch {
		case word[1] != "" && !s.Rule.Vital() && s.Change == NoChange:
			s.Lasting = Passing
		case word[2] != "":
			s.Lasting = ForAWhile
		case word[3] != "" && s.Rule == "":
			s.Change = Ends
		case word[4] != "":
			s.Change = cmp.Or(s.Change, Changes)
		case word[5] != "":
			s.Change = cmp.Or(s.Change, Adds)
		}
	}
}

// plainSteps reads a sentence that heads a procedure or, if inTask, goes on with one.
func plainSteps(said string, sentence memory.Span, inTask bool) (found []Statement) {
	add := func(attribute memory.Attribute, span, value memory.Span) {
		if value = trim(said, value); value.Start < value.End {
			found = append(found, Statement{Span: trim(said, span), Values: []memory.Span{value}, Attribute: attribute, Confidence: plainConfidence})
		}
	}
	rest, words := sentence, Words(said, sentence)
	if at := heading.FindStringSubmatchIndex(words); at != nil && !strings.HasSuffix(words, "?") {
		rest.Start += at[1]
		if at[1] < len(words) && !strings.Contains(words, "then") && !strings.Contains(words, "first") && !strings.ContainsAny(words, ">→") {
			return nil // "To be honest: …"
		}
		add(Task, memory.Span{Start: sentence.Start, End: rest.Start}, memory.Span{Start: sentence.Start + at[2], End: sentence.Start + at[3]})
	} else if !inTask || !laterOn.MatchString(words) {
		return nil
	}
	for rest = trim(said, rest); rest.Start < rest.End; {
		rest.Start += len(laterOn.FindString(Words(said, rest)))
		step := rest
		if at := then.FindStringIndex(Words(said, rest)); at != nil {
			step.End, rest.Start = rest.Start+at[0], rest.Start+at[1]
		} else {
			rest.Start = rest.End
		}
		add(Step, step, step)
	}
	return found
}

// plainNames returns the runs of capitalized words, less a first word that may only be starting its sentence.
func plainNames(said string, sentence memory.Span) (names []memory.Span) {
	words := Words(said, sentence)
	for _, at := range capitalized.FindAllStringIndex(words, -1) {
		before := words[:at[0]]
		if before != "" && !strings.ContainsAny(before[len(before)-1:], ` ("`) {
			continue // inside a word
		}
		if first, _, _ := strings.Cut(words[at[0]:at[1]], " "); len(text.Words(before)) == 0 || text.IsStopword(strings.ToLower(first)) {
			at[0] += len(first) + 1
		}
		if at[0] < at[1] {
			names = append(names, memory.Span{Start: sentence.Start + at[0], End: sentence.Start + at[1]})
		}
	}
	return names
}
