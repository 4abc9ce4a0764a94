package retrieval

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
)

const (
	// longestTurn is how many messages are passed in search of a turn's closing reply.
	longestTurn = 400
	// parallelCalls is how many outputs in a row may follow their calls.
	parallelCalls = 8
	// concludedItems is how many of the best items bring what came of them.
	concludedItems = 2
	// besideBrief is how many items are recalled for a query that a brief answers.
	besideBrief = 3
)

var plainWords = regexp.MustCompile(`^[A-Za-z][a-z ,']*[.!]*$`)

func isCall(e *entry) bool { return e != nil && work.CallOf(e.Message).Kind != work.NoCall }

// isRaw reports whether e is a coding agent's call of a tool, or the output of one.
func isRaw(e *entry) bool {
	if e.Role == memory.RoleTool && strings.HasSuffix(e.ID, work.OutputSuffix) {
		return true // its call may have faded
	}
	for back := 0; back < parallelCalls && e != nil && e.Role == memory.RoleTool && e.Action == ""; back++ {
		e = e.neighbour(-1)
	}
	return isCall(e)
}

// withoutRawTurns drops the calls and outputs of coding agents from a session's last turns.
func withoutRawTurns(turns []memory.Episode) []memory.Episode {
	raw := false
	return slices.DeleteFunc(turns, func(t memory.Episode) bool {
		raw = work.CallOf(t.Message).Kind != work.NoCall || raw && t.Role == memory.RoleTool
		return raw
	})
}

// keepToWords lets a raw line be recalled only if the query is mostly in its
// words, or asks what the assistant did. What a brief says is not recalled again.
func (s *search) keepToWords() {
	// Amid a session, a word or two in lower case is an order or an assent, and no search.
	terse := s.Query.Ongoing != "" && text.CountWords(s.Query.Text) <= 2 && plainWords.MatchString(s.Query.Text)
	s.narrow(func(e *entry) bool {
		c := s.bySlot[e.slot]
		switch {
		case terse:
			return false
		case c != nil && len(c.statements) == 0 && s.work.says(c), s.work != nil && s.work.whole:
			return false
		case !isRaw(e):
			return true
		case c == nil || work.CallOf(e.Message).Kind == work.Plans || s.work != nil && s.work.lines != nil && !s.asked.Reply:
			return false
		case slices.Contains([]work.Kind{work.Looks, work.Edits}, work.CallOf(e.Message).Kind) && !s.asked.Which:
			return false // it is a path, which has the words of many a question and answers only "which?"
		}
		coverage, asking := c.values[rank.Coverage], s.is(reader.Recall, reader.List)
		return asking && (coverage >= evidentCoverage || s.asked.Reply && coverage >= evidentCoverage/2)
	})
}

// conclude adds to the best items of a project's sessions what came of them, and puts its fix in the place of a failure that was resolved.
func (s *search) conclude(items []*item) []*item {
	if s.work == nil {
		return items
	}
	if !s.Query.Fill && (s.work.fixes != nil || s.work.handedOver != nil || s.work.lines != nil && s.is(reader.Recall) && !s.asked.Reply) {
		for _, it := range items[min(len(items), besideBrief):] {
			s.drop(it.candidate, "briefed")
		}
		items = items[:min(len(items), besideBrief)]
	}
	var concluded []*item
	for i, it := range items {
		if it.Project == "" || it.isSummary() {
			concluded = append(concluded, it)
			continue
		}
		if fix, resolved := s.markResolved(it); resolved {
			if i < concludedItems && s.work.lines == nil {
				s.work.addFix(fix, nil)
			}
			if it.Role == memory.RoleTool || s.read(it.candidate)[0].outdated != nil {
				s.drop(it.candidate, "briefed")
				continue
			}
		}
		concluded = append(concluded, it)
		if i >= concludedItems || s.chance(it.logit) < leadChance {
			continue
		}
		for _, e := range []*entry{closing(it.entry), assent(it.entry)} {
			c := s.consider(e)
			has := func(it *item) bool { return it.candidate == c }
			if c != nil && c.text != "" && !s.work.says(c) && !slices.ContainsFunc(items[:i], has) && !slices.ContainsFunc(concluded, has) {
				c.logit = max(c.logit, it.logit)
				concluded = append(concluded, &item{candidate: c, sources: s.sourcesOf(c), outcome: true})
			}
		}
	}
	seen := map[*candidate]bool{}
	return slices.DeleteFunc(concluded, func(it *item) (repeated bool) {
		repeated, seen[it.candidate] = seen[it.candidate], true
		return repeated
	})
}

// markResolved returns the fix of a failure that an item shows, and marks its errors as outdated.
func (s *search) markResolved(it *item) (fix memory.Fix, resolved bool) {
	if it.Role == memory.RoleAssistant || work.Errors(it.text) == nil {
		return fix, false
	}
	if fix, resolved = s.work.log.fixOf(procedural.Clue{Key: it.Key, Session: it.Session}); !resolved {
		return fix, false
	}
	for line := range strings.Lines(it.text) {
		if line = strings.TrimSpace(line); work.Errors(line) != nil || slices.Contains(fix.Errors, line) {
			it.statements, it.sentences = append(slices.Clip(it.statements), Statement{Text: line, Until: fix.Resolved}), nil
		}
	}
	return fix, true
}

// closing returns the reply that ends e's turn, or nil if that is e or there is none.
func closing(e *entry) (last *entry) {
	worked := isRaw(e)
	for offset := 1; offset <= longestTurn; offset++ {
		next := e.neighbour(offset)
		if next == nil || next.Role == memory.RoleUser {
			break
		}
		last, worked = next, worked || isCall(next)
	}
	if last == nil || last.Role != memory.RoleAssistant || last.Action != "" || isCall(last) || !worked && e.Role != memory.RoleUser {
		return nil
	}
	return last
}

// assent returns the person's short answer to the question with which e's turn ends, or nil.
func assent(e *entry) *entry {
	if last := closing(e); last != nil {
		e = last
	}
	answer := e.neighbour(1)
	if answer == nil || e.Role != memory.RoleAssistant || answer.Role != memory.RoleUser || !text.IsQuestion(e.Text) || text.CountWords(answer.Text) > briefWords {
		return nil
	}
	return answer
}
