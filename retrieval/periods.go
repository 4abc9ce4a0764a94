package retrieval

import (
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/dates"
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
func (s *search) eventInRange(e *entry, said string) (best float32) {
	if !e.byPerson() {
		return 0
	}
	for _, told := range e.toldOf(said) {
		for _, p := range s.periods {
			if told.from < p.to && p.from < told.to {
				best = max(best, min(1, 7*float32(p.to-p.from)/float32(told.to-told.from)))
			}
		}
	}
	return best
}

// toldOf returns the dates in a text of e. Those of its active text are worked out once.
func (e *entry) toldOf(said string) (periods []period) {
	if said == e.Text && e.traits.cues&(cueTime|cueNumber) == 0 {
		return nil
	}
	if known := e.told.Load(); known != nil && said == e.Text {
		return *known
	}
	for _, m := range dates.Find(firstBytes(said, maxQueryBytes), e.Time) {
		periods = append(periods, period{m.From.Unix(), m.To.Unix()})
	}
	if said == e.Text {
		e.told.Store(&periods)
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
	var within func(*entry) bool
	switch {
	case s.is(reader.Agenda):
		s.timeWeights, within = &happenings, func(e *entry) bool { return s.eventInRange(e, e.Text) == 1 || s.recursThen(e) }
	case !s.is(reader.Recap):
		return
	case len(s.periods) > 0:
		if counted := strings.Contains(strings.ToLower(s.Query.Text), " ago"); counted && !slices.ContainsFunc(s.rows, func(r row) bool { return s.gap(r.time) == 0 }) {
			s.periods[0].from, s.periods[0].to = s.periods[0].from-secondsPerDay, s.periods[0].to+secondsPerDay // a count of days is often one off
		}
		s.timeWeights, within = &mainPoints, func(e *entry) bool {
			return s.gap(e.Time.Unix()) == 0 || s.asked.Former && s.eventInRange(e, e.Text) == 1
		}
	default:
		talk := s.talkBefore(max(dates.TalksAgo(firstBytes(s.Query.Text, maxQueryBytes)), 1))
		s.timeWeights, within = &mainPoints, func(e *entry) bool { return e.thread == talk }
	}
	if s.is(reader.Agenda) && s.topic == s.Query.Text && !slices.ContainsFunc(s.entries, func(e *entry) bool { return s.visible(e) && within(e) }) {
		s.timeWeights = nil // it names no date and nothing is coming up, so its words may mean more
		return
	}
	s.narrow(func(e *entry) bool {
		return !e.isSummary() && (e.Action == "" || s.asked.Which) && within(e) && !strings.EqualFold(e.Text, s.Query.Text)
	})
}

// recursThen reports whether e states a birthday in the query's period, or a routine on one of its weekdays.
func (s *search) recursThen(e *entry) bool {
	if s.Standing == nil || !e.byPerson() || !slices.Contains(s.routines, e.Key) {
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

// talkBefore returns the n-th last conversation other than the query's own, or nil.
func (s *search) talkBefore(n int) *thread {
	var talks []*thread
	for _, t := range s.threads {
		own := s.Query.Session != "" && t.name.session == s.Query.Session || len(t.turns) == 1 && strings.EqualFold(t.turns[0].Text, s.Query.Text)
		if !own && !t.turns[0].Time.After(s.Query.Now) && slices.ContainsFunc(t.turns, s.visible) {
			talks = append(talks, t)
		}
	}
	if n > len(talks) {
		return nil
	}
	slices.SortFunc(talks, func(a, b *thread) int { return compareTurns(b.turns[len(b.turns)-1], a.turns[len(a.turns)-1]) })
	return talks[n-1]
}

const (
	// periodCandidates is how many messages a query's dates put forward, and timeCandidates if it names nothing else.
	periodCandidates, timeCandidates = 32, 256
	// sameTalkCost is what each main point of a conversation takes from the next, in logits, so that a long time is covered.
	sameTalkCost = 0.25
)

// gatherPeriods adds the fullest messages that were said in, or tell of, the
// dates that the query names. They need share nothing else with it.
func (s *search) gatherPeriods() {
	if len(s.periods) == 0 && s.timeWeights == nil {
		return
	}
	best := shortlist{size: periodCandidates}
	if s.timeWeights != nil {
		best.size = timeCandidates
	}
	for _, e := range s.entries {
		if e == nil {
			continue
		}
		var told float32
		if s.timeWeights == nil {
			if told = s.eventInRange(e, e.Text); told == 0 && s.gap(e.Time.Unix()) != 0 {
				continue
			}
		}
		if s.visible(e) && s.recallable(e) {
			best.offer(e, s.prior(e)*(1+2*told+e.traits.has(cueFirstPerson)+e.traits.has(cueTime)+lengthOf(e.traits.terms)))
		}
	}
	for _, o := range best.finish() {
		s.consider(o.entry)
	}
}

// spreadOverTalks lowers each sorted candidate by how many of its conversation are ahead of it.
func (s *search) spreadOverTalks() {
	ahead := map[*thread]float64{}
	for _, c := range s.candidates {
		if s.recallable(c.entry) {
			c.logit -= sameTalkCost * ahead[c.thread]
			ahead[c.thread]++
		}
	}
	slices.SortFunc(s.candidates, betterFirst)
}
