package retrieval

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
)

// maxQueryBytes bounds how much of a query is read for its speakers and dates.
const maxQueryBytes = 4096

// A question is what a query says about its answer.
type question struct {
	asked    reader.Question
	intent   rank.Intent
	speakers []string // those that it names, in order
	periods  []period
	// topic is its words less those that name a date.
	topic string
}

func (x *Index) readQuestion(r *Request) question {
	said := firstBytes(r.Query.Text, maxQueryBytes)
	q := question{asked: r.understood, intent: rank.Question, topic: r.Query.Text}
	if q.asked.Kind == "" {
		q.asked = reader.PlainQuestion(said)
	}
	for _, n := range x.namings(said) {
		q.speakers = each.AppendNew(q.speakers, n.speaker)
	}
	switch {
	case len(q.speakers) > 0 && text.Asks(said), slices.ContainsFunc(r.Linked, func(link Link) bool { return link.names(said) }):
		q.asked.Need = 1 // no stranger could ask after them by name
		if !q.is(reader.List, reader.Overview, reader.Status) {
			q.asked.Kind = reader.Recall
		}
	case q.asked.Leans && len(r.context) == 0 && q.mayAssent(said):
		q.asked.Kind = reader.Chatter // a bare assent, with nothing to say to what
	case q.is(reader.Recap) && q.asked.Reply && q.asked.Leans:
		q.asked.Kind = reader.Recall
	case q.asked.Need < 0.5 && q.is(reader.Remark, reader.List, reader.Status, reader.Overview):
		q.asked.Kind = reader.Request
	}
	switch q.asked.Kind {
	case reader.List, reader.Overview:
		q.intent = rank.Listing
	case reader.Request:
		q.intent = rank.Request
	case reader.Remark, reader.Chatter:
		q.intent = rank.Remark
	}
	if q.periods = q.periodsIn(said, r.Query.Now); len(q.periods) > 0 {
		for _, m := range slices.Backward(dates.Find(said, r.Query.Now)) {
			q.topic = q.topic[:m.Start] + q.topic[m.End:]
		}
	}
	for _, turn := range r.context {
		q.topic += "\n" + turn.Text
	}
	return q
}

func (q *question) is(kinds ...reader.Kind) bool { return slices.Contains(kinds, q.asked.Kind) }

func (q *question) mayAssent(said string) bool {
	terms := len(text.ContentTerms(said))
	return !text.Asks(said) && (terms <= 3 && q.is(reader.Request) || terms <= 1 && q.is(reader.Status, reader.Recall))
}

func (q *question) wantsLatest() bool { return q.asked.Latest || q.is(reader.Status) }

// reading describes q for a trace.
func (q *question) reading(zone *time.Location) []string {
	notes := []string{string(q.intent)}
	if string(q.asked.Kind) != string(q.intent) && !q.is(reader.Recall, reader.List) {
		notes = append(notes, string(q.asked.Kind))
	}
	for _, name := range q.speakers {
		notes = append(notes, "speaker "+name)
	}
	for _, p := range q.periods {
		first, last := time.Unix(p.from, 0).In(zone), time.Unix(p.to-1, 0).In(zone)
		notes = append(notes, "dates "+first.Format(time.DateOnly)+" to "+last.Format(time.DateOnly))
	}
	if q.asked.Need < 0.5 {
		notes = append(notes, "likely to need no memory")
	}
	if q.asked.Reply {
		notes = append(notes, "about the assistant")
	}
	if q.asked.Leans {
		notes = append(notes, "follows the last turns")
	}
	return notes
}

// firstBytes returns at most n bytes of s, ending on a whole character.
func firstBytes(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}
