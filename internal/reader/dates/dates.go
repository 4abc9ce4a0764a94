// Package dates finds dates and date ranges in text, and resolves them against the time
// at which the text was said. Phrases of other languages are first put into English.
package dates

import (
	"slices"
	"time"

	"github.com/rem-rag/remrag/memory"
)

// A Mention is a phrase that names the whole days from From up to, but not
// including, To.
type Mention struct {
	memory.Span
	From, To time.Time
	// Relative is set if the days depend on when the phrase was said, as they
	// do for "yesterday" and for a date without a year.
	Relative bool
}

// Find returns the dates in text, in order and without overlaps. Days begin at
// midnight in ref's own location, and weeks on Monday. A weekday or a date
// without a year lies in the direction of its sentence's tense. Habits such as
// "every Friday" name no date.
func Find(text string, ref time.Time) []Mention { return FindToward(text, ref, 0) }

// FindToward is [Find] for a text that is known to look back, if direction is -1, or ahead, if it is 1.
func FindToward(text string, ref time.Time, direction int) []Mention {
	found := findEnglish(text, ref, direction)
	for _, phrase := range translate(text, direction) {
		found = slices.DeleteFunc(found, func(m Mention) bool { return m.Start < phrase.End && phrase.Start < m.End })
		for _, m := range findEnglish(phrase.english, ref, direction) {
			m.Span = phrase.Span
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b Mention) int { return a.Start - b.Start })
	return found
}

func findEnglish(text string, ref time.Time, direction int) []Mention {
	var buf [64]token
	tokens, dated := scan(text, buf[:0])
	if !dated {
		return nil
	}
	year, month, day := ref.Date()
	p := parser{text: text, tokens: tokens, today: date(year, int(month), day), direction: direction}
	var found []Mention
	for i := 0; i < len(tokens); {
		got, end := p.phrase(i)
		if end == 0 {
			i++
			continue
		}
		if got.from.Before(got.to) && got.from.Year() >= 1 && got.to.Year() <= 9999 {
			found = append(found, Mention{
				Span:     memory.Span{Start: tokens[i].start, End: tokens[end-1].end},
				From:     midnight(got.from, ref.Location()),
				To:       midnight(got.to, ref.Location()),
				Relative: got.relative,
			})
		}
		i = end
	}
	return found
}

// TalksAgo returns the number in "three conversations ago", or 0.
func TalksAgo(text string) int {
	p := parser{text: text}
	p.tokens, _ = scan(text, nil)
	for i := range p.tokens {
		if n, _, end := p.amount(i); end > 0 && p.is(end, talk) && p.is(end+1, ago) {
			return n
		}
		if p.is(i, before) && p.is(i+1, shift) && p.at(i+1).value < 0 && !p.is(i-1, unit) { // "the time before last"
			return 2
		}
	}
	return 0
}

func midnight(day time.Time, loc *time.Location) time.Time {
	year, month, d := day.Date()
	return time.Date(year, month, d, 0, 0, 0, 0, loc)
}
