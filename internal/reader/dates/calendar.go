package dates

import "time"

// The lengths of time that a phrase can count in.
const (
	oneDay = iota
	oneWeek
	oneWeekend
	oneFortnight
	oneMonth
	oneQuarter
	oneYear
	oneDecade
)

// A period is a run of calendar days, held in UTC so that all are 24 hours
// long. to is the first day after it.
type period struct {
	from, to time.Time
	relative bool
}

func date(year, month, day int) time.Time {
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
}

func days(from time.Time, n int) period { return period{from: from, to: from.AddDate(0, 0, n)} }

func months(year, first, n int) period {
	return period{from: date(year, first, 1), to: date(year, first+n, 1)}
}

// calendarDay returns that day, or an empty period if there is none.
func calendarDay(year, month, day int) period {
	d := date(year, month, day)
	if d.Day() != day || int(d.Month()) != month {
		return period{}
	}
	return days(d, 1)
}

func (p period) empty() bool { return !p.from.Before(p.to) }

func (p period) length() int { return int(p.to.Sub(p.from) / (24 * time.Hour)) }

func (p period) relativeIf(relative bool) period {
	p.relative = relative
	return p
}

// slice returns the i-th of n equal parts of p.
func (p period) slice(i, n int) period {
	length := p.length()
	return period{p.from.AddDate(0, 0, length*i/n), p.from.AddDate(0, 0, (length*(i+1)+n-1)/n), p.relative}
}

func daysSinceMonday(day time.Time) int { return (int(day.Weekday()) + 6) % 7 }

// step moves day by n lengths. A month before 31 March is the end of February.
func step(day time.Time, length, n int) time.Time {
	switch length {
	case oneDay:
		return day.AddDate(0, 0, n)
	case oneWeek, oneWeekend:
		return day.AddDate(0, 0, 7*n)
	case oneFortnight:
		return day.AddDate(0, 0, 14*n)
	case oneQuarter:
		n *= 3
	case oneYear:
		n *= 12
	case oneDecade:
		n *= 120
	}
	target := months(day.Year(), int(day.Month())+n, 1)
	return target.from.AddDate(0, 0, min(day.Day(), target.length())-1)
}

// containing returns the calendar week, month or year in which day falls.
func containing(day time.Time, length int) period {
	monday := day.AddDate(0, 0, -daysSinceMonday(day))
	switch length {
	case oneWeek:
		return days(monday, 7)
	case oneWeekend:
		return days(monday.AddDate(0, 0, 5), 2)
	case oneFortnight:
		return days(monday, 14)
	case oneMonth:
		return months(day.Year(), int(day.Month()), 1)
	case oneQuarter:
		return months(day.Year(), (int(day.Month())-1)/3*3+1, 3)
	case oneYear:
		return months(day.Year(), 1, 12)
	case oneDecade:
		return months(day.Year()/10*10, 1, 120)
	}
	return days(day, 1)
}

// about returns the days that "n lengths from day" may mean: a speaker who
// counts in weeks is right to within half a week.
func about(day time.Time, length, n int) period {
	centre := step(day, length, n)
	switch length {
	case oneWeek, oneFortnight:
		return days(centre.AddDate(0, 0, -3), 7)
	case oneMonth:
		return days(centre.AddDate(0, 0, -15), 31)
	case oneDecade:
		return months(centre.Year()-1, 1, 36)
	}
	return containing(centre, length)
}

// nextWeekday returns the first such weekday strictly after day, or strictly
// before it if direction is negative.
func nextWeekday(day time.Time, weekday, direction int) time.Time {
	ahead := (weekday - daysSinceMonday(day) + 7) % 7
	switch {
	case direction < 0:
		ahead -= 7
	case ahead == 0:
		ahead = 7
	}
	return day.AddDate(0, 0, ahead)
}

// A yearly is something that comes every year, such as "May" or "3 May".
type yearly func(year int) period

// nearest returns the occurrence that holds today, or else the closest one in
// the given direction. With direction 0 the past counts as somewhat closer.
func (y yearly) nearest(today time.Time, direction int) period {
	var past, future period
	for year := today.Year() - 4; year <= today.Year()+4 && future.empty(); year++ {
		switch p := y(year); {
		case p.empty():
		case p.from.After(today):
			future = p
		default:
			past = p
		}
	}
	if !past.to.After(today) && (direction > 0 || direction == 0 && 2*future.from.Sub(today) < today.Sub(past.to)) {
		return future.relativeIf(true)
	}
	return past.relativeIf(true)
}

// shifted returns the last, this or the next occurrence.
func (y yearly) shifted(today time.Time, direction int) period {
	p := y.nearest(today, direction)
	switch holdsToday := !p.from.After(today) && p.to.After(today); {
	case holdsToday:
		p = y(p.from.Year() + direction)
	case direction == 0:
		p = y(today.Year())
	}
	return p.relativeIf(true)
}
