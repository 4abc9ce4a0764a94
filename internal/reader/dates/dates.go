// Package dates finds English dates and date ranges in text, and resolves them
// against the time at which the text was said.
package dates

import (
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
func Find(text string, ref time.Time) []Mention {
	var buf [64]token
	tokens, dated := scan(text, buf[:0])
	if !dated {
		return nil
	}
	year, month, day := ref.Date()
	p := parser{text: text, tokens: tokens, today: date(year, int(month), day)}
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

func midnight(day time.Time, loc *time.Location) time.Time {
	year, month, d := day.Date()
	return time.Date(year, month, d, 0, 0, 0, 0, loc)
}
