package semantic

import (
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// replyTime is how long after a request to forget its reply may still repeat the words.
const replyTime = 10 * time.Minute

// A secret is a statement that its speaker asked to have forgotten.
type secret struct {
	*claim
	value string // its value's words, each between spaces
	until time.Time
}

// eachHidden calls fn for each claim that is hidden today, with the request that hid it.
// A view of an earlier day must not bring back what was hidden since.
func (v *View) eachHidden(fn func(c, request *claim)) {
	present := v.ledger.View(v.filter.Project, time.Time{}, nil)
	present.filter.AllProjects = v.filter.AllProjects // what any project hides
	for _, a := range v.ledger.with(hides, 0) {
		for _, request := range a.claims {
			if !request.Is(claims.Forgets) || !present.sees(request) {
				continue
			}
			for _, c := range present.thread(request) {
				if present.factOf(c).hidden {
					fn(c, request)
				}
			}
		}
	}
}

// Requests returns the requests to forget that hide a fact, or that match none. One whose facts were all restored is left out.
func (v Views) Requests() (requests []memory.ForgetRequest) {
	for _, a := range v.ledger.with(hides, 0) {
		for _, request := range each.Where(a.claims, func(c *claim) bool { return c.Is(claims.Forgets) }) {
			view, r := v.of(request), memory.ForgetRequest{ID: request.source, Text: request.Text, Time: request.at}
			thread := view.thread(request)
			for _, c := range thread {
				if f := view.factOf(c); f.hiddenBy == request.source && f.sources[0] == c {
					r.Facts = append(r.Facts, f.export())
				}
			}
			if len(r.Facts) > 0 || len(thread) == 1 {
				requests = append(requests, r)
			}
		}
	}
	return requests
}

// hiddenToday returns the claims that are hidden today, whatever day v looks at.
func (v *View) hiddenToday() map[*claim]bool {
	hidden := map[*claim]bool{}
	v.eachHidden(func(c, _ *claim) { hidden[c] = true })
	return hidden
}

// Withhold returns a function that takes out of a memory's text each sentence that
// states a hidden fact, or that repeated its value up to the request. at is when
// the text was said, or zero for a summary. The function is nil if nothing is hidden.
func (v *View) Withhold() func(key memory.Key, at time.Time, said string) string {
	var secrets []secret
	v.eachHidden(func(c, request *claim) {
		secrets = append(secrets, secret{c, spaced(c.Value), request.at.Add(replyTime)})
	})
	if secrets == nil {
		return nil
	}
	return func(key memory.Key, at time.Time, said string) string {
		left := said
		for _, span := range slices.Backward(text.Sentences(said)) {
			sentence := said[span.Start:span.End]
			words := spaced(sentence)
			if slices.ContainsFunc(secrets, func(s secret) bool {
				return s.key == key && overlap(sentence, s.Text) || strings.Contains(sentence, s.Text) && !at.After(s.until) ||
					len(s.value) > len(" ab ") && !at.After(s.until) && strings.Contains(words, s.value) || at.IsZero() && s.hintedAt(words)
			}) {
				left = left[:span.Start] + strings.TrimLeft(left[span.End:], " ")
			}
		}
		if left == said {
			return said
		}
		return strings.TrimSpace(left)
	}
}

// hintedAt reports whether spaced words hold any telling word of the value, as a summary's title may.
func (s secret) hintedAt(words string) bool {
	return slices.ContainsFunc(strings.Fields(s.value), func(word string) bool {
		return len(word) > len("ab") && !text.IsStopword(word) && strings.Contains(words, " "+word+" ")
	})
}

func spaced(s string) string { return " " + strings.Join(text.Words(s), " ") + " " }
