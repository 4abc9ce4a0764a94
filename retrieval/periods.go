package retrieval

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/memory"
)

const (
	secondsPerDay = 24 * 60 * 60
	maxPeriods    = 4
	// comingDays is how far "what's coming up?" looks ahead.
	comingDays = 45
)

// A period is the Unix seconds from its start up to its end.
type period struct{ from, to int64 }

// periodsIn returns the dates that a query names. One that could be either past
// or future, such as "in March", counts as both unless the kind of query settles it.
func (q *question) periodsIn(said string, now time.Time) []period {
	var mentions []dates.Mention
	switch {
	case q.is(reader.Recap):
		mentions = dates.FindToward(said, now, -1)
	case q.is(reader.Agenda):
		if mentions = dates.FindToward(said, now, 1); len(mentions) == 0 {
			mentions = []dates.Mention{{From: now, To: now.AddDate(0, 0, comingDays)}}
		}
	case q.intent == rank.Request || q.intent == rank.Remark:
		// Their dates are mostly those of a plan, or of the news itself.
		mentions = slices.DeleteFunc(dates.FindToward(said, now, 1), func(m dates.Mention) bool { return q.intent == rank.Remark || m.To.After(now) })
	default:
		mentions = append(dates.Find(said, now), dates.FindToward(said, now, -1)...)
	}
	var periods []period
	for _, m := range mentions {
		if p := (period{m.From.Unix(), m.To.Unix()}); len(periods) < maxPeriods && !slices.Contains(periods, p) {
			periods = append(periods, p)
		}
	}
	return periods
}

// gap returns the days between a moment and the nearest period: 0 if it is in
// one, above 0 if it is later, and below if it is earlier.
func (q *question) gap(at int64) float32 {
	var nearest int64
	for i, p := range q.periods {
		gap := max(at-p.to+1, 0) + min(at-p.from, 0)
		if i == 0 || max(gap, -gap) < max(nearest, -nearest) {
			nearest = gap
		}
	}
	return float32(nearest) / secondsPerDay
}

// eventInRange measures how well a date that a person's message mentions fits one
// in the query. A mention much longer than the query's period says little.
func (s *search) eventInRange(e *entry, said string) float32 {
	if said == e.Text || !e.byPerson() {
		return s.fit(e.told)
	}
	return s.fit(periodsToldIn(said, e.Time))
}

func (q *question) fit(mentions []period) (best float32) {
	for _, told := range mentions {
		for _, p := range q.periods {
			if told.from < p.to && p.from < told.to {
				best = max(best, min(1, 7*float32(p.to-p.from)/float32(told.to-told.from)))
			}
		}
	}
	return best
}

// periodsToldIn returns the dates in a text that was said at some time.
func periodsToldIn(said string, at time.Time) (periods []period) {
	for _, m := range dates.Find(firstBytes(said, maxQueryBytes), at) {
		periods = append(periods, period{m.From.Unix(), m.To.Unix()})
	}
	return periods
}

// The weights for a query that names only a time. They favour the main points, and are set by design.
var (
	mainPoints = rank.Values{
		rank.SaidInRange: 1, rank.Fact: 1, rank.Length: 2.5, rank.FirstPerson: 0.5, rank.TimePhrase: 0.3, rank.Names: 0.3,
		rank.Asks: -0.5, rank.SecondPerson: -0.5, rank.Assistant: -1, rank.Latest: 2, rank.Outdated: -0.3, rank.Strength: 2, rank.Constant: -2,
	}
	happenings = rank.Values{rank.EventInRange: 3, rank.Fact: 0.5, rank.Length: 0.5, rank.Asks: -0.5, rank.Outdated: -2, rank.Strength: 1, rank.Constant: -0.5}
)

// keepToTime narrows a query that names only a time to that time. What was said
// goes by when it was said, and what is on by when it happens.
func (s *search) keepToTime() {
	switch {
	case s.is(reader.Agenda):
		recurring := each.Set(each.Where(s.routines, func(key memory.Key) bool { return s.recursThen(s.entry(key)) }))
		s.timeWeights, s.inTime = &happenings, func(p place) bool { return s.fit(toldAt(p)) == 1 || recurring[p.Key()] }
	case !s.is(reader.Recap):
		return
	case len(s.periods) > 0:
		if counted := strings.Contains(strings.ToLower(s.Query.Text), " ago"); counted && !s.holdsAny(func(p place) bool { return s.gap(p.Row().time) == 0 }) {
			s.periods[0].from, s.periods[0].to = s.periods[0].from-secondsPerDay, s.periods[0].to+secondsPerDay // a count of days is often one off
		}
		s.timeWeights, s.inTime = &mainPoints, func(p place) bool { return s.gap(p.Row().time) == 0 || s.asked.Former && s.fit(toldAt(p)) == 1 }
	default:
		talk := s.talkBefore(max(dates.TalksAgo(firstBytes(s.Query.Text, maxQueryBytes)), 1))
		s.timeWeights, s.inTime = &mainPoints, func(p place) bool { return p.Row().thread == talk }
	}
	if s.is(reader.Agenda) && s.topic == s.Query.Text && !s.holdsAny(func(p place) bool { return s.inTime(p) && s.visible(s.peek(p)) }) {
		s.timeWeights = nil // it names no date and nothing is coming up, so its words may mean more
		return
	}
	s.narrow(func(e *entry) bool {
		return !e.isSummary() && (e.Action == "" || s.asked.Which) && e.place != (place{}) && s.inTime(e.place) && !s.isQuery(e.Text)
	})
}

func (x *Index) holdsAny(is func(place) bool) bool {
	for p := range x.table.All() {
		if is(p) {
			return true
		}
	}
	return false
}

// recursThen reports whether e states a birthday in the query's period, or a routine on one of its weekdays.
func (s *search) recursThen(e *entry) bool {
	if s.Standing == nil || e == nil || !e.byPerson() {
		return false
	}
	p, said := s.periods[0], strings.ToLower(e.Text)
	if slices.ContainsFunc(s.Standing(e.Key), func(st Statement) bool { return st.Attribute == "birthday" }) {
		return slices.ContainsFunc(dates.FindToward(said, s.Query.Now, 1), func(m dates.Mention) bool { return s.gap(m.From.Unix()) == 0 })
	}
	for at := p.from; at < p.to && p.to-p.from <= 8*secondsPerDay; at += secondsPerDay {
		if strings.Contains(said, strings.ToLower(time.Unix(at, 0).In(s.Query.Now.Location()).Weekday().String())) {
			return true
		}
	}
	return false
}

// talkBefore returns the n-th last conversation other than the query's own, or noThread.
func (s *search) talkBefore(n int) uint64 {
	at := func(t turn) place {
		p, _ := s.table.Find(t.key)
		return p
	}
	talks := slices.SortedFunc(maps.Values(s.threads), func(a, b *thread) int { return b.turns[len(b.turns)-1].compare(a.turns[len(a.turns)-1]) })
	for _, t := range talks {
		first := s.peek(at(t.turns[0]))
		own := s.Query.Session != "" && first.Session == s.Query.Session || len(t.turns) == 1 && s.isQuery(first.Text)
		if own || first.Time.After(s.Query.Now) || !slices.ContainsFunc(t.turns, func(t turn) bool { return at(t).Admitted(&s.filter) && s.visible(s.peek(at(t))) }) {
			continue
		}
		if n--; n == 0 {
			return first.place.Row().thread
		}
	}
	return noThread
}

// periodCandidates is how many messages a query's dates put forward, and timeCandidates if it names nothing else.
const periodCandidates, timeCandidates = 32, 256

// gatherPeriods adds the fullest messages that were said in, or tell of, the
// dates that the query names. They need share nothing else with it.
func (s *search) gatherPeriods() {
	if len(s.periods) == 0 && s.timeWeights == nil {
		return
	}
	size := periodCandidates
	if s.timeWeights != nil {
		size = timeCandidates
	}
	for p := range s.table.All() {
		r, told := p.Row(), float32(0)
		if s.timeWeights == nil {
			if r.tells {
				told = s.fit(toldAt(p))
			}
			if told == 0 && s.gap(r.time) != 0 {
				continue
			}
		} else if r.acts && !s.asked.Which || !s.inTime(p) {
			continue
		}
		s.follow(p, s.prior(r)*(1+2*told+r.cues.has(cueFirstPerson)+r.cues.has(cueTime)+lengthOf(r.terms)))
	}
	for _, o := range s.bestLeads(size, func(e *entry) bool { return s.visible(e) && s.recallable(e) }) {
		s.consider(o.entry)
	}
}
