package dates

import (
	"strings"
	"time"
)

// A parser's methods each try one form of date at a token. They return its
// days and the index of the token after it, which is 0 if it is not there.
type parser struct {
	text   string
	tokens []token
	today  time.Time
	// direction, unless 0, is the tense of every sentence.
	direction int
	depth     int // how many dates enclose the one being read
}

const (
	maxDepth   = 3  // "the day after the first week of June" needs 3
	tenseReach = 24 // tokens on either side that may give a date its tense
)

func (p *parser) at(i int) token {
	if i < 0 || i >= len(p.tokens) {
		return token{kind: stop}
	}
	return p.tokens[i]
}

func (p *parser) is(i int, k kind) bool { return p.at(i).kind == k }

func (p *parser) word(i int) string { return p.text[p.at(i).start:p.at(i).end] }

// skip steps over a token of kind k, if there is one at i.
func (p *parser) skip(i int, k kind) int {
	if p.is(i, k) {
		return i + 1
	}
	return i
}

// joined reports whether token i touches the one before it.
func (p *parser) joined(i int) bool {
	return i > 0 && i < len(p.tokens) && p.tokens[i-1].end == p.tokens[i].start
}

// phrase reads a date or a range of two.
func (p *parser) phrase(i int) (period, int) {
	switch p.at(i).kind {
	case other, stop, comma, dot:
		return period{}, 0
	case since:
		if got, end := p.date(i + 1); end > 0 && !got.from.After(p.today) {
			return period{got.from, p.today.AddDate(0, 0, 1), true}, end
		}
	}
	if p.is(i-1, every) {
		return period{}, 0
	}
	first, end := p.date(i)
	if end == 0 || !p.is(end, to) && !p.is(end, dash) && (!p.is(end, and) || !p.is(i-1, between)) {
		return first, end
	}
	last, rangeEnd := p.date(end + 1)
	if rangeEnd == 0 {
		return first, end
	}
	if first.relative && p.is(rangeEnd-1, number) && !last.relative {
		// "From May to July 2023": the year belongs to both.
		if again, againEnd := p.yearly(i); againEnd == end {
			first = again.nearest(last.from, -1).relativeIf(false)
		}
	} else if again, againEnd := p.yearly(end + 1); againEnd == rangeEnd {
		last = again.nearest(first.from, 1)
	} else if p.is(end+1, weekday) && rangeEnd == end+2 {
		last = days(nextWeekday(first.from, p.at(end+1).value, 1), 1)
	}
	if last.from.Before(first.from) {
		return first, end
	}
	return period{first.from, last.to, first.relative || last.relative}, rangeEnd
}

func (p *parser) date(i int) (got period, end int) {
	if p.depth >= maxDepth {
		return period{}, 0
	}
	p.depth++
	defer func() { p.depth-- }()
	j := p.skip(i, the)
	for _, form := range [...]func(*parser, int) (period, int){(*parser).partOf, (*parser).counted, (*parser).shifted, (*parser).numeric} {
		if got, end = form(p, j); end > 0 {
			return got, end
		}
	}
	return p.named(j)
}

// partOf reads "the first week of June", "late 2023" and "the end of the month".
func (p *parser) partOf(i int) (period, int) {
	t, what := p.at(i), p.at(i+1)
	if t.kind == part {
		if whole, end := p.whole(p.skip(p.skip(i+1, dash), of)); end > 0 && whole.length() > 2 {
			return whole.slice(t.value, 3), end
		}
		return period{}, 0
	}
	final := t.kind == shift && t.value < 0
	if t.kind != ordinal && !final || what.kind != unit && what.kind != half && what.kind != weekday {
		return period{}, 0
	}
	if !p.is(i+2, of) && !p.is(i+2, in) {
		return period{}, 0
	}
	whole, end := p.whole(i + 3)
	if end == 0 {
		return period{}, 0
	}
	var got period
	switch {
	case what.kind == half && (final || t.value == 2):
		got = whole.slice(1, 2)
	case what.kind == half:
		got = whole.slice(0, 2)
	case what.kind == weekday || what.value == oneWeekend:
		day, length := what.value, 1
		if what.kind == unit {
			day, length = 5, 2
		}
		got = days(nextWeekday(whole.from.AddDate(0, 0, 7*(t.value-1)-1), day, 1), length)
		if final {
			got = days(nextWeekday(whole.to, day, -1), length)
		}
	case final:
		got = period{from: step(whole.to, what.value, -1), to: whole.to}
	default:
		got = period{from: step(whole.from, what.value, t.value-1), to: step(whole.from, what.value, t.value)}
	}
	return got.relativeIf(whole.relative), end
}

// whole reads the date that a part is taken of, where "the month" means this one.
func (p *parser) whole(i int) (period, int) {
	if got, end := p.date(i); end > 0 {
		return got, end
	}
	if p.is(i, the) && p.is(i+1, unit) && p.at(i+1).value != oneDay {
		return containing(p.today, p.at(i+1).value).relativeIf(true), i + 2
	}
	return period{}, 0
}

// amount reads "3", "three" or "a couple of". slack is how far off it may be.
func (p *parser) amount(i int) (n, slack, end int) {
	if p.is(i, count) && p.is(i+1, vague) {
		i++
	}
	switch t := p.at(i); t.kind {
	case vague:
		return t.value, t.value / 2, p.skip(i+1, of)
	case count, number:
		if t.value > 0 && !t.isYear() && !p.joined(i) {
			return t.value, 0, i + 1
		}
	}
	return 0, 0, 0
}

// counted reads "3 weeks ago", "in a month", "the day before yesterday" and
// "the Friday after 3 May".
func (p *parser) counted(i int) (period, int) {
	ahead := p.is(i, in)
	n, slack, j := p.amount(p.skip(i, in))
	numbered := j > 0
	if !numbered {
		n, j = 1, i
	}
	what := p.at(j)
	if what.kind != unit && (what.kind != weekday || numbered) {
		return period{}, 0
	}
	if !p.is(j+1, before) && !p.is(j+1, after) {
		switch {
		case !numbered:
			return period{}, 0
		case p.is(j+1, ago) && p.direction < 0 && what.value == oneMonth && slack == 0: // whoever asks counts back by the calendar
			return containing(step(p.today, oneMonth, -n), oneMonth).relativeIf(true), j + 2
		case p.is(j+1, ago):
			return spread(p.today, what.value, -n, slack).relativeIf(true), j + 2
		case p.is(j+1, from) && (p.is(j+2, now) || p.is(j+2, nearDay) && p.at(j+2).value == 0):
			return spread(p.today, what.value, n, slack).relativeIf(true), j + 3
		case ahead && p.tense(i) > 0: // "I did it in 3 days" is a duration
			return spread(p.today, what.value, n, slack).relativeIf(true), j + 1
		}
		return period{}, 0
	}
	anchor, end := p.date(j + 2)
	if end == 0 && !numbered && p.is(j+2, shift) && what.kind == unit { // "the week before last"
		return containing(step(p.today, what.value, 2*p.at(j+2).value), what.value).relativeIf(true), j + 3
	}
	if end == 0 {
		return period{}, 0
	}
	direction, edge := -1, anchor.from
	if p.is(j+1, after) {
		direction, edge = 1, anchor.to.AddDate(0, 0, -1)
	}
	var got period
	switch {
	case what.kind == weekday:
		got = days(nextWeekday(edge, what.value, direction), 1)
	case numbered:
		got = spread(edge, what.value, direction*n, slack)
	case what.value == oneWeekend:
		got = containing(nextWeekday(edge, 5+(1-direction)/2, direction), oneWeekend)
	case direction < 0:
		got = period{from: step(edge, what.value, -1), to: edge}
	default:
		got = period{from: anchor.to, to: step(anchor.to, what.value, 1)}
	}
	return got.relativeIf(anchor.relative), end
}

func spread(day time.Time, length, n, slack int) period {
	return period{from: about(day, length, n-slack).from, to: about(day, length, n+slack).to}
}

// shifted reads "last week", "next Friday", "this summer" and "the past 3 days".
func (p *parser) shifted(i int) (period, int) {
	if p.is(i, shift) && (p.is(i+1, rolling) || p.at(i).value == 0 && p.is(i+1, shift)) { // "this past weekend", "this last week"
		i++
	}
	t := p.at(i)
	if t.kind != shift && t.kind != rolling {
		return period{}, 0
	}
	n, slack, j := p.amount(i + 1)
	if j == 0 {
		n, j = 1, i+1
	}
	what := p.at(j)
	if j > i+1 && (what.kind != unit || t.value == 0) || p.abbreviated(j) && !p.capitalized(j) {
		return period{}, 0
	}
	// "My last day" and "the next morning" count from some other time than now.
	definite := p.is(i-1, the) || strings.EqualFold(p.word(i-1), "my")
	var got period
	switch {
	case what.kind == daytime && !definite:
		got = days(p.today.AddDate(0, 0, t.value), 1)
	case what.kind == weekday && t.value == 0:
		got = days(containing(p.today, oneWeek).from.AddDate(0, 0, what.value), 1)
	case what.kind == weekday:
		got = days(nextWeekday(p.today, what.value, t.value), 1)
	case what.kind == month && (what.value != 5 || p.capitalized(j) || !p.is(j+1, other)), what.kind == season:
		each, end := p.yearly(j)
		if end != j+1 {
			return period{}, 0
		}
		got = each.shifted(p.today, t.value)
	case what.kind != unit, what.value == oneDay && j == i+1:
		return period{}, 0
	case what.value != oneWeekend && (j > i+1 || t.kind == rolling || p.is(i-1, the) || p.is(i-1, shift)):
		edge := step(p.today, what.value, t.value*(n+slack))
		got = period{from: edge, to: p.today.AddDate(0, 0, 1)}
		if t.value > 0 {
			got = period{from: p.today, to: edge.AddDate(0, 0, 1)}
		}
	case what.value == oneWeekend && t.value > 0 && t.kind == rolling:
		got = containing(p.today, oneWeekend)
	default:
		got = containing(step(p.today, what.value, t.value), what.value)
	}
	return got.relativeIf(true), j + 1
}

// tense returns -1 if the sentence around token i looks back, 1 if it looks
// ahead, and 0 if it does not say. The nearest cue before i wins.
func (p *parser) tense(i int) int {
	if p.direction != 0 {
		return p.direction
	}
	for _, direction := range [2]int{-1, 1} {
		for j := i + direction; j != i+direction*tenseReach && !p.is(j, stop) && !p.is(j, dot); j += direction {
			word := p.word(j)
			switch {
			case p.is(j, willWord):
				return 1
			case p.is(j, pastWord), p.is(j, since), len(word) > 4 && strings.HasSuffix(word, "ed"):
				return -1
			}
		}
	}
	return 0
}
