package dates

import (
	"cmp"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/text"
)

func (p *parser) capitalized(i int) bool {
	word := p.word(i)
	return word != "" && word[0]-'A' < 26
}

// abbreviated reports whether token i is a short month or weekday, many of
// which are also ordinary words: "sat", "sun", "mar".
func (p *parser) abbreviated(i int) bool {
	t := p.at(i)
	return t.kind == weekday && t.end-t.start < 6 || t.kind == month && t.end-t.start == 3
}

// introduced reports whether the word before token i leads one to expect a time.
func (p *parser) introduced(i int) bool {
	if p.is(i-1, the) {
		i--
	}
	switch p.at(i - 1).kind {
	case in, during, since, from, between, before, after, part:
		return true
	case to, and, of, dash:
		return p.depth > 1 || p.at(i-2).kind >= nearDay || p.at(i-2).isYear() || len(p.word(i-1)) > 3
	}
	return false
}

// numeric reads "2024-03-01", "1.3.2024" and "3/25/2024". With slashes and the
// year last the order differs by country, so only an unambiguous one is read.
func (p *parser) numeric(i int) (period, int) {
	a, separator, b, c := p.at(i), p.at(i+1).kind, p.at(i+2), p.at(i+4)
	if a.kind != number || b.kind != number || c.kind != number || !p.is(i+3, separator) {
		return period{}, 0
	}
	if separator != dash && separator != slash && separator != dot || !p.joined(i+2) || !p.joined(i+4) {
		return period{}, 0
	}
	var got period
	switch {
	case a.isYear():
		got = calendarDay(a.value, b.value, c.value)
	case !c.isYear():
	case a.value > 12 || a.value == b.value || separator == dot:
		got = calendarDay(c.value, b.value, a.value)
	case b.value > 12:
		got = calendarDay(c.value, a.value, b.value)
	}
	if got.empty() {
		return period{}, 0
	}
	return got, i + 5
}

// named reads "yesterday", "Friday", "3 May 2023", "summer 2022" and "in 2019".
func (p *parser) named(i int) (period, int) {
	switch t := p.at(i); {
	case t.kind == nearDay:
		return days(p.today.AddDate(0, 0, t.value), 1).relativeIf(true), p.skip(i+1, daytime)
	case t.kind == weekday:
		return p.weekday(i)
	case t.kind == unit && t.value == oneWeekend && p.is(i-1, the) && p.tense(i) != 0:
		return containing(nextWeekday(p.today, 5, p.tense(i)), oneWeekend).relativeIf(true), i + 1
	case t.isYear():
		quantity := p.is(i+1, unit) || p.word(i-1) == "for" || p.joined(i+2) && p.is(i+2, number) && !p.at(i+2).isYear()
		if p.introduced(i) && !quantity {
			return months(t.value, 1, 12), i + 1
		}
		return period{}, 0
	}
	each, end := p.yearly(i)
	if end == 0 {
		return p.dayOfMonth(i)
	}
	j := p.skip(p.skip(end, comma), of)
	switch {
	case p.at(j).isYear():
		got := each(p.at(j).value)
		return got, j + 1
	case p.is(j, shift) && p.is(j+1, unit) && p.at(j+1).value == oneYear: // "May last year"
		return each(p.today.Year() + p.at(j).value).relativeIf(true), j + 2
	case end > i+1, p.is(i, quarter):
	case !p.introduced(i), p.abbreviated(i) && !p.capitalized(i) && !p.is(i-1, in):
		return period{}, 0
	case p.is(i, season) && p.depth == 1 && p.tense(i) == 0: // "I swim in summer" is a habit
		return period{}, 0
	}
	return each.nearest(p.today, p.tense(i)), end
}

// beforeNoun reports whether token i may be what an ordinal counts, as in "the 3rd floor".
func (p *parser) beforeNoun(i int) bool {
	return p.is(i, other) && isAlphanumeric(p.word(i)[0]) && !isDigit(p.word(i)[0]) && !text.IsStopword(strings.ToLower(p.word(i))) ||
		p.is(i, unit) || p.is(i, half) || p.is(i, of) || p.is(i, talk)
}

// dayOfMonth reads "on the 23rd" and "Friday the 3rd". Unless its sentence looks back, it is the next such day.
func (p *parser) dayOfMonth(i int) (period, int) {
	t, lead := p.at(i), i-1
	if p.is(lead, the) {
		lead--
	}
	led := p.is(lead, weekday) || p.is(i-1, the) && (p.is(lead, on) || p.introduced(i) && !p.is(lead, in) || p.is(lead, to))
	if t.kind != ordinal || !isDigit(p.word(i)[0]) || !led || p.beforeNoun(i+1) {
		return period{}, 0
	}
	direction := cmp.Or(p.tense(i), 1)
	for n := range 62 {
		if day := p.today.AddDate(0, 0, n*direction); day.Day() == t.value {
			return days(day, 1).relativeIf(true), i + 1
		}
	}
	return period{}, 0
}

// weekday reads "Friday", "Friday, 3 May" and "Friday last week".
func (p *parser) weekday(i int) (period, int) {
	day := p.at(i).value
	if got, end := p.date(p.skip(p.skip(i+1, comma), of)); end > 0 && !p.is(i+2, weekday) {
		switch got.length() {
		case 1:
			if daysSinceMonday(got.from) == day || !p.abbreviated(i) {
				return got, end
			}
		case 7:
			return days(nextWeekday(got.from.AddDate(0, 0, -1), day, 1), 1).relativeIf(got.relative), end
		}
	}
	if p.abbreviated(i) {
		return period{}, 0
	}
	got := p.today
	if daysSinceMonday(got) != day {
		got = nextWeekday(got, day, p.tense(i))
	}
	return days(got, 1).relativeIf(true), i + 1
}

// yearly reads a date without its year: "May", "3 May", "May 3-5", "summer", "Q2".
func (p *parser) yearly(i int) (yearly, int) {
	i = p.skip(i, the)
	t := p.at(i)
	switch t.kind {
	case season:
		return func(year int) period { return months(year, t.value, 3) }, i + 1
	case quarter:
		return func(year int) period { return months(year, 3*t.value-2, 3) }, i + 1
	case month:
		j := i + 1
		if p.abbreviated(i) && t.value != 5 {
			j = p.skip(j, dot)
		}
		first, last, end := p.dayRange(p.skip(j, the))
		if end > 0 && !p.is(end, unit) && (!p.is(end-1, ordinal) || isDigit(p.word(end - 1)[0]) || (p.capitalized(i) || p.is(i-1, on) || last > 3) && !p.beforeNoun(end)) {
			return daysOf(t.value, first, last), end
		}
		return func(year int) period { return months(year, t.value, 1) }, i + 1
	}
	first, last, end := p.dayRange(i)
	j := p.skip(end, of)
	if end == 0 || !p.is(j, month) || p.at(j).value == 5 && !p.capitalized(j) && j == end && !p.at(j+1).isYear() {
		return nil, 0 // "these 3 may help"
	}
	return daysOf(p.at(j).value, first, last), j + 1
}

// dayRange reads the days of a month: "3", "3rd", "3-5", "3 to 5".
func (p *parser) dayRange(i int) (first, last, end int) {
	isDay := func(i int) bool {
		t := p.at(i)
		return (t.kind == number || t.kind == ordinal) && t.value >= 1 && t.value <= 31
	}
	if !isDay(i) {
		return 0, 0, 0
	}
	first = p.at(i).value
	if (p.is(i+1, dash) || p.is(i+1, to) || p.is(i+1, and)) && isDay(i+2) && p.at(i+2).value > first {
		return first, p.at(i + 2).value, i + 3
	}
	return first, first, i + 1
}

func daysOf(month, first, last int) yearly {
	return func(year int) period {
		if calendarDay(year, month, last).empty() {
			return period{}
		}
		return days(date(year, month, first), last-first+1)
	}
}
