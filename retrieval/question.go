package retrieval

import (
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxQueryBytes bounds how much of a query is read for its form and dates.
	maxQueryBytes = 4096
	maxPeriods    = 4
)

// A question is what the wording of a query says about its answer. The cues are
// English; a query in another language is a plain question.
type question struct {
	intent   rank.Intent
	speakers []string // those that it names, in order
	periods  []period

	wantsTime      bool // "when", "how long"
	wantsAmount    bool
	wantsName      bool
	wantsLatest    bool
	wantsOverview  bool // "what have we discussed"
	aboutPast      bool
	aboutSelf      bool
	aboutAssistant bool // "what did you suggest"
}

// A period is the Unix seconds from its start up to its end.
type period struct{ from, to int64 }

// phrasing is a text's words, with a space before and after each.
type phrasing string

// has reports whether p holds any of the comma-separated phrases.
func (p phrasing) has(phrases string) bool {
	for phrase := range strings.SplitSeq(phrases, ",") {
		for rest := string(p); ; {
			i := strings.Index(rest, phrase)
			if i < 0 {
				break
			}
			if i > 0 && rest[i-1] == ' ' && rest[i+len(phrase)] == ' ' {
				return true
			}
			rest = rest[i+1:]
		}
	}
	return false
}

func (x *Index) readQuestion(query memory.Query) question {
	said := firstBytes(query.Text, maxQueryBytes)
	p := phrasing(" " + strings.Join(text.Words(said), " ") + " ")
	q := question{
		wantsTime:   p.has("when did,when was,when is,when will,when does,when do,when were,when has,when are,when am,how long,ago,what year,which year,what month,which month,what date,what day,which day,how many days,how many weeks,how many months,how many years"),
		wantsAmount: p.has("how many,how much,how long,how old,how often,how far,what time,number of,total,price,cost"),
		wantsName:   p.has("who,whom,where,which,name,names,named,called,title,brand"),
		wantsLatest: p.has("current,currently,now,latest,most recent,most recently,recently,these days,nowadays,still,so far,last time,anymore"),
		wantsOverview: p.has("have we discussed,have we talked,have we said,have we covered,have i said,have i told,did we discuss,did we talk," +
			"been discussing,been talking,summary,summarize,summarise,sum up,recap,overview,catch me up,know about,remember about," +
			"everything about,tell me about,topics"),
		aboutAssistant: p.has("did you,have you,you said,you told,you mentioned,you suggested,you recommended,you gave,you provided," +
			"you wrote,you listed,you made,you created,you shared,you explained,you described,you promised,you proposed,you advised," +
			"you came up,you had,you were,your suggestion,your recommendation,your advice,your answer,assistant,we discussed,we talked," +
			"we decided,did we discuss,did we decide,previous conversation,previous chat,earlier conversation,last conversation,our conversation,our chat"),
	}
	for _, n := range x.namings(said) {
		if !slices.Contains(q.speakers, n.speaker) {
			q.speakers = append(q.speakers, n.speaker)
		}
	}
	q.intent = q.intentOf(p, said)
	q.aboutSelf = q.intent == rank.Question && p.has("i,my,me,we,our")
	q.aboutPast = !q.wantsLatest && p.has("did,was,were,had,has,have i,have we,used to,before,previous,previously,earlier,former,old,first,originally")
	// The dates in a request are mostly those of a plan, of which nothing is remembered.
	if q.intent == rank.Question || p.has("last,ago,yesterday,earlier,did,was,were,had") {
		q.periods = periodsIn(said, query.Now, q.intent)
	}
	return q
}

// periodsIn returns the dates that a query names. One that could be either past
// or future, such as "in March", counts as both.
func periodsIn(said string, now time.Time, intent rank.Intent) []period {
	var periods []period
	for _, mention := range dates.Find(said, now) {
		readings := []dates.Mention{mention}
		if mention.From.After(now) {
			readings = append(readings, dates.Find("It was "+said[max(0, mention.Start-len("in ")):mention.End], now)...)
		}
		for _, r := range readings {
			p := period{r.From.Unix(), r.To.Unix()}
			if (intent == rank.Question || r.To.Before(now)) && len(periods) < maxPeriods && !slices.Contains(periods, p) {
				periods = append(periods, p)
			}
		}
	}
	return periods
}

func (q *question) intentOf(p phrasing, said string) rank.Intent {
	switch {
	case q.aboutAssistant || len(q.speakers) > 0 || p.has("did i,have i,had i,was i,remind me,do you remember,do you recall"):
		return rank.Question
	case p.has("recommend,recommendation,recommendations,suggest,suggestion,suggestions,advice,advise,tips,ideas,should i,should we," +
		"could i,can i,help me,how do i,how to,what are some,for me,best way,best ways,do you think,any good,a good"):
		return rank.Request
	case p.has("i,my,me,we,our") && !strings.Contains(said, "?") && !p.has("what,when,where,who,which,how,why"):
		return rank.Request
	}
	return rank.Question
}

// gap returns the days between a span of time and the nearest period: 0 if they
// overlap, above 0 if the span is later, and below if it is earlier.
func (q *question) gap(from, to int64) float32 {
	var nearest int64
	for i, p := range q.periods {
		gap := max(from-p.to+1, 0) + min(to-p.from-1, 0)
		if i == 0 || max(gap, -gap) < max(nearest, -nearest) {
			nearest = gap
		}
	}
	return float32(nearest) / secondsPerDay
}

// reading describes q for a trace.
func (q *question) reading(zone *time.Location) []string {
	notes := []string{string(q.intent)}
	for _, name := range q.speakers {
		notes = append(notes, "speaker "+name)
	}
	for _, p := range q.periods {
		first, last := time.Unix(p.from, 0).In(zone), time.Unix(p.to-1, 0).In(zone)
		notes = append(notes, "dates "+first.Format(time.DateOnly)+" to "+last.Format(time.DateOnly))
	}
	if q.aboutAssistant {
		notes = append(notes, "about the assistant")
	}
	return notes
}

// firstBytes returns at most n bytes of s, ending on a whole character.
func firstBytes(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:n], "")
}
