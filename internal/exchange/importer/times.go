package importer

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/rem-rag/remrag/internal/valid"
)

// A dateOrder says how 01/02/2024 reads.
type dateOrder string

const (
	dayFirst   dateOrder = "dmy"
	monthFirst dateOrder = "mdy"
)

func parseZone(name string) (*time.Location, error) {
	if zone, ok := offsetOf(strings.ToUpper(name)); ok {
		return zone, nil
	}
	if strings.EqualFold(name, "local") {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, valid.Errorf("zone", "%.40q is unknown; give a name such as Europe/Oslo, an offset such as +02:00, or local", name)
	}
	return zone, nil
}

// offsetOf reads Z, UTC, +02, -0530, GMT+2:00, and the abbreviations that have one meaning.
func offsetOf(s string) (*time.Location, bool) {
	hours, named := map[string]int{
		"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9,
		"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	}[s]
	if named {
		return time.FixedZone("", hours*3600), true
	}
	s = strings.TrimPrefix(strings.TrimPrefix(s, "UTC"), "GMT")
	if len(s) == 2 || len(s) > 2 && s[2] == ':' {
		s = s[:1] + "0" + s[1:]
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, s); err == nil {
			_, offset := t.Zone()
			return time.FixedZone("", offset), true
		}
	}
	return nil, false
}

// A timeReader reads the times of one file, and learns from them whether its
// dates begin with the day or the month.
type timeReader struct {
	zone  *time.Location
	order dateOrder
	given bool // the order comes from the user
	// doubt is the error about the first date that could be read both ways.
	doubt error
}

// finish fails if some date could be read both ways, and none showed which is meant.
func (r *timeReader) finish() error {
	if r.order == "" {
		return r.doubt
	}
	return nil
}

// read returns the zero time for a blank value.
func (r *timeReader) read(at Place, field, value string) (time.Time, error) {
	if value = strings.TrimSpace(value); value == "" {
		return time.Time{}, nil
	}
	if t, err := time.Parse(time.RFC3339, value); err == nil {
		return valid.Given(t), nil
	}
	if t, ok := r.number(value); ok {
		return t, nil
	}
	s, ok := spell(value)
	byDay, fitsDay := s.in(dayFirst, r.zone)
	byMonth, fitsMonth := s.in(monthFirst, r.zone)
	shown := monthFirst
	switch {
	case !ok || !fitsDay && !fitsMonth:
		return time.Time{}, valid.Errorf(field, "cannot read %.40q as a time; write it like 2025-03-01T09:30:00+01:00 or 2025-03-01", value)
	case byDay.Equal(byMonth):
		return byDay, nil
	case fitsDay && fitsMonth && r.order == "" && s.dotted:
		return byDay, nil
	case fitsDay && fitsMonth:
		if shown = r.order; r.doubt == nil {
			r.doubt = at.Blame(valid.Errorf(field, "%.40q is ambiguous: it may be %s or %s; say which with --date-order dmy or mdy",
				value, byDay.Format("2 January"), byMonth.Format("January 2")))
		}
	case fitsDay:
		shown = dayFirst
	}
	switch {
	case r.order != "" && r.order != shown && r.given:
		return time.Time{}, valid.Errorf(field, "%.40q does not fit the date order %s; check the date, or give the other order", value, r.order)
	case r.order != "" && r.order != shown:
		return time.Time{}, valid.Errorf(field, "%.40q has its day and month in another order than the file's other dates; write them all one way", value)
	}
	if r.order = shown; shown == dayFirst {
		return byDay, nil
	}
	return byMonth, nil
}

// dateIn returns the date that a title is or begins with, if it has but one reading.
func (r *timeReader) dateIn(title string) time.Time {
	for _, value := range []string{title, title[:min(len(title), len(time.DateOnly))]} {
		trial := timeReader{zone: r.zone, order: r.order}
		if _, isDate := spell(value); isDate {
			if t, err := trial.read(Place{}, "date", value); err == nil && trial.finish() == nil {
				return t
			}
		}
	}
	return time.Time{}
}

var (
	zoneInBrackets = pattern(`\(((?:UTC|GMT)[^)]*)\)`)
	timeElement    = pattern(`^<time datetime="([^"]+)"`)
	dateWithin     = pattern(`\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[\d.]+)?(?:Z|[+-]\d\d:\d\d)?)?|\d+[./]\d+[./]\d{4}|\pL+\.? \d\d?\w*,? \d{4}|\d\d?\w* \pL+,? \d{4}`)
)

// timeIn returns a line less its markup if that is a time, and else "".
func timeIn(line string) string {
	line = strings.Trim(cmp.Or(captured(timeElement(), line), zoneInBrackets().ReplaceAllString(line, "$1")), " \t#*_>[]()-")
	s, ok := spell(line)
	_, fitsDay := s.in(dayFirst, time.UTC)
	if _, fitsMonth := s.in(monthFirst, time.UTC); ok && (fitsDay || fitsMonth) && (s.settled || len(line) > len("10.10.10") || strings.Contains(line, "/")) {
		return line
	}
	return ""
}

// timeWithin returns the first time that a line names, or "".
func timeWithin(line string) string {
	for _, at := range dateWithin().FindAllStringIndex(line, maxNotes) {
		whole, _, _ := strings.Cut(line[at[0]:], " from ")
		if when := cmp.Or(timeIn(whole), timeIn(line[at[0]:at[1]])); when != "" {
			return when
		}
	}
	return ""
}

// number reads Unix time in any unit, a spreadsheet's count of days, and 20250301.
func (r *timeReader) number(value string) (time.Time, bool) {
	for _, layout := range []string{"20060102", "20060102150405", "20060102T150405", "20060102T150405Z0700"} {
		if t, err := time.ParseInLocation(layout, value, r.zone); err == nil && t.Year() >= 1900 && t.Year() < 2200 {
			return t, true
		}
	}
	value = strings.Replace(value, ",", ".", 1)
	n, err := strconv.ParseFloat(value, 64)
	// A spreadsheet's 1.7E+12 has lost the digits that tell the day.
	if err != nil || strings.ContainsAny(value, "eExX") && len(value) < 14 {
		return time.Time{}, false
	}
	if 30_000 <= n && n < 70_000 {
		return time.Date(1899, 12, 30+int(n), 0, 0, int((n-float64(int(n)))*86400+0.5), 0, r.zone), true
	}
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if seconds := n / perSecond; 1e8 <= seconds && seconds < 1e10 {
			return time.UnixMicro(int64(n*(1e6/perSecond) + 0.5)).In(r.zone), true
		}
	}
	return time.Time{}, n == 0 // some tools write 0 for no time
}

var clockPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[ T,_])(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9})\d*)?)? ?(?:([AP])\.?M\b\.?)?| ?([AP])\.?M\b\.?)` +
		`(?: ?((?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[A-Z]{1,4}\b))?(?: \(.*\)| [A-Z]{3,4}$)?`)
})

func tidy(value string) string {
	return strings.Join(strings.Fields(strings.ToUpper(strings.ReplaceAll(value, "\u2212", "-"))), " ")
}

func isClockAlone(value string) bool {
	return clockPattern().FindString(tidy(value)) == tidy(value)
}

// A spelling is a written time, taken apart.
type spelling struct {
	// first and second are the day and the month, in that order if settled.
	first, second, year int
	settled, dotted     bool
	clock               time.Duration
	zone                *time.Location
}

func spell(value string) (s spelling, ok bool) {
	if len(value) > 100 {
		return s, false
	}
	date := tidy(value)
	if at := clockPattern().FindStringIndex(date); at != nil {
		if !s.readClock(clockPattern().FindStringSubmatch(date)) {
			return s, false
		}
		date = date[:at[0]] + " " + date[at[1]:]
	}
	return s, s.readDate(date)
}

func whole(digits string) int {
	n, _ := strconv.Atoi(digits) // a part that is left out is 0
	return n
}

func (s *spelling) readClock(match []string) (ok bool) {
	hour, minute, second, half := whole(match[1]), whole(match[2]), whole(match[3]), match[5]+match[6]
	if hour > 23 || minute > 59 || second > 59 || half != "" && hour > 12 {
		return false
	}
	if half != "" {
		hour %= 12
	}
	if half == "P" {
		hour += 12
	}
	s.clock = time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(whole((match[4] + "000000000")[:9]))
	if match[7] == "" {
		return true
	}
	s.zone, ok = offsetOf(match[7])
	return ok
}

// abbreviates reports whether word, in upper case, is name or at least its first three letters.
func abbreviates(word, name string) bool {
	return len(word) >= 3 && strings.HasPrefix(strings.ToUpper(name), word)
}

func (s *spelling) readDate(date string) bool {
	var numbers []string
	month := 0
words:
	for word := range strings.FieldsFuncSeq(date, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",./-'年月日", r) }) {
		digits := strings.TrimRight(word, "STNDRH") // as in 1st and 22nd
		if digits != "" && strings.Trim(digits, "0123456789") == "" {
			numbers = append(numbers, digits)
			continue
		}
		for n := range 12 {
			if abbreviates(word, time.Month(n+1).String()) && month == 0 {
				month = n + 1
				continue words
			}
			if n < 7 && abbreviates(word, time.Weekday(n).String()) || word == "AT" || word == "OF" {
				continue words
			}
		}
		return false
	}
	if month != 0 && len(numbers) == 2 {
		numbers, s.settled = []string{numbers[0], strconv.Itoa(month), numbers[1]}, true
	} else if month != 0 || len(numbers) != 3 {
		return false
	}
	if len(numbers[0]) == 4 {
		numbers[0], numbers[2], s.settled = numbers[2], numbers[0], true
	}
	s.first, s.second, s.year = whole(numbers[0]), whole(numbers[1]), whole(numbers[2])
	s.dotted = strings.Count(date, ".") >= 2
	if len(numbers[2]) == 2 {
		s.year = 1969 + (s.year+31)%100 // as package time reads two digits
	}
	return len(numbers[2]) == 2 || len(numbers[2]) == 4
}

// in returns the time that s is under an order, if there is such a day.
func (s spelling) in(order dateOrder, zone *time.Location) (time.Time, bool) {
	day, month := s.first, time.Month(s.second)
	if order == monthFirst && !s.settled {
		day, month = s.second, time.Month(s.first)
	}
	if s.zone != nil {
		zone = s.zone
	}
	if check := time.Date(s.year, month, day, 0, 0, 0, 0, time.UTC); check.Day() != day || check.Month() != month {
		return time.Time{}, false
	}
	return time.Date(s.year, month, day, 0, 0, int(s.clock/time.Second), int(s.clock%time.Second), zone), true
}
