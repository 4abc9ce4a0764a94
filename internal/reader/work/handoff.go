package work

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	askedChars, outcomeChars, lastWordChars, todoChars = 160, 340, 220, 120
	// A turn with less than mainShare of the edits of the busiest is a touch-up.
	mainShare = 0.5
	// A reply of fewer words, such as "Done.", reports nothing.
	reportWords = 8
)

// Worked reports whether the session changed or ran anything.
func (s *Session) Worked() bool {
	return slices.ContainsFunc(s.steps, func(s *step) bool { return s.call.Kind == Edits || s.commands != nil })
}

// Handoff returns what the next session needs to know of s, or false if it is no conversation, as an imported file is not.
func (s *Session) Handoff() (memory.Handoff, bool) {
	if len(s.steps) == 0 || s.folder == "" && !slices.ContainsFunc(s.steps, func(s *step) bool { return !s.isPrompt() }) {
		return memory.Handoff{}, false
	}
	last := s.steps[len(s.steps)-1]
	h := memory.Handoff{Session: last.Session, Project: last.Project, Started: s.steps[0].Time, Ended: last.Time, Branch: s.branch, Files: s.files(s.steps), Todos: s.todos()}
	cited := each.Where(s.steps, (*step).isPrompt)
	for _, prompt := range cited {
		h.Asked = each.AppendNew(h.Asked, cmp.Or(start(prompt.Text, askedChars), text.Clip(prompt.Text, askedChars)))
	}
	cited = cited[:min(1, len(cited))]

	var lastWord *step
	if replies := each.Where(s.steps, (*step).isReply); replies != nil {
		lastWord = replies[len(replies)-1]
	}
	report := cmp.Or(s.report(), lastWord)
	if report != nil {
		h.Outcome = ends(report.Text, outcomeChars)
	}
	if lastWord != report {
		h.LastWord = ends(lastWord.Text, lastWordChars)
	}
	h.Unfinished = !last.isReply()

	failing := s.leftFailing()
	if failing != nil {
		h.Failing = strings.Join(append([]string{s.chain(failing)}, failing.errors[:min(1, len(failing.errors))]...), ": ")
	}
	h.Commits = s.commits()
	h.Sources = sources(slices.Concat([]*step{report, lastWord, failing}, cited, []*step{last})...)
	return h, true
}

// report returns the reply that closed the last of the turns which did the main work, or nil.
func (s *Session) report() (report *step) {
	most := 0
	for _, turn := range s.turns() {
		edits := each.Count(turn, func(s *step) bool { return s.call.Kind == Edits })
		if last := turn[len(turn)-1]; last.isReply() && edits > 0 && (report == nil || text.CountWords(last.Text) >= reportWords) && float64(edits) >= mainShare*float64(most) {
			report, most = last, max(most, edits)
		}
	}
	return report
}

// leftFailing returns the last check that failed and did not pass again, or nil.
func (s *Session) leftFailing() *step {
	for i, step := range slices.Backward(s.steps) {
		if later := s.steps[i+1:]; step.failed && step.checks() && !slices.ContainsFunc(later, step.outdoneBy) && step.resolvedIn(later) < 0 {
			return step
		}
	}
	return nil
}

// outdoneBy reports whether a later step passed with the purpose of s, if by another command. Tests that pass have been built.
func (s *step) outdoneBy(later *step) bool {
	return !later.failed && !slices.ContainsFunc(s.commands, func(failed Command) bool {
		return failed.Purpose != "" && !slices.ContainsFunc(later.commands, func(c Command) bool {
			return c.Purpose == failed.Purpose && c.Name != failed.Name || c.Purpose == memory.PurposeTest && failed.Purpose == memory.PurposeBuild
		})
	})
}

// landed finds a commit's subject, or a pull request's address, in what git or gh printed on making it.
var landed = regexp.MustCompile(`(?m)^(?:\[\S+ (?:\(root-commit\) )?([0-9a-f]{7,})\]( .*)|(https://\S+/(?:pull|merge_requests)/\d+)$)`)

// commits returns the commits and pull requests that were made, the latest first.
func (s *Session) commits() (made []string) {
	for _, step := range slices.Backward(s.steps) {
		if slices.ContainsFunc(step.commands, func(c Command) bool { return c.Name == "git commit" || strings.HasSuffix(c.Name, " create") }) {
			for _, match := range landed.FindAllStringSubmatch(step.output.Text, -1) {
				made = append(made, text.Clip(strings.Join(match[1:], ""), todoChars))
			}
		}
	}
	return made
}
