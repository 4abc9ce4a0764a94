package work

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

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

var (
	// flatObject finds the items of a list of to-dos, even if its end was cut off.
	flatObject  = regexp.MustCompile(`\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}`)
	taskSubject = regexp.MustCompile(`"subject": ?("(?:[^"\\]|\\.)*")`)
	taskNumber  = regexp.MustCompile(`#(\d+)`)
)

// todos returns what is still open on the agent's own list.
func (s *Session) todos() (open []string) {
	type item struct{ TaskID, Content, Step, Description, Subject, Status string }
	var items []item
	for _, step := range s.steps {
		var change item
		switch {
		case step.call.Kind != Plans || step.failed:
		case step.call.Tool == "TaskCreate":
			change.TaskID = strconv.Itoa(len(items) + 1)
			if number := taskNumber.FindStringSubmatch(step.output.Text); number != nil {
				change.TaskID = number[1]
			}
			if subject := taskSubject.FindStringSubmatch(step.call.Subject); subject != nil && json.Unmarshal([]byte(subject[1]), &change.Subject) == nil {
				items = append(items, change)
			}
		case step.call.Tool == "TaskUpdate":
			_ = json.Unmarshal([]byte(step.call.Subject), &change) // one that cannot be read names no task
			if i := slices.IndexFunc(items, func(it item) bool { return it.TaskID == change.TaskID }); i >= 0 {
				items[i].Subject, items[i].Status = cmp.Or(change.Subject, items[i].Subject), cmp.Or(change.Status, items[i].Status)
			}
		default:
			items = nil
			for _, object := range flatObject.FindAllString(step.call.Subject, -1) {
				var listed item
				if json.Unmarshal([]byte(object), &listed) == nil {
					items = append(items, listed)
				}
			}
		}
	}
	for _, it := range items {
		if said := cmp.Or(it.Subject, it.Content, it.Step, it.Description); said != "" && !slices.Contains([]string{"completed", "cancelled", "deleted"}, it.Status) {
			open = append(open, text.Clip(said, todoChars))
		}
	}
	return open
}

// A FileChange is a turn that changed a file.
type FileChange struct {
	Path, Asked, Outcome string
	Time                 time.Time
	Sources              []string
}

// Changes returns the turns that changed a file, the latest first.
func (s *Session) Changes(is func(path string) bool) (changes []FileChange) {
	var request *step
	for _, turn := range s.turns() {
		// A bare assent leaves the earlier request standing.
		if turn[0].isPrompt() && (request == nil || len(text.ContentTerms(turn[0].Text)) > 2) {
			request = turn[0]
		}
		files := each.Where(s.files(turn), is)
		if files == nil {
			continue
		}
		last := turn[len(turn)-1]
		change := FileChange{Path: files[0], Time: last.Time, Sources: sources(request, last)}
		if request != nil {
			change.Asked = start(request.Text, askedChars)
		}
		told := []*step{last}
		if !last.isReply() {
			told = each.Where(turn, (*step).isReply)
		}
		change.Outcome = gist(sentencesIn(told), baseName(files[0])+" "+change.Asked, explanationChars)
		changes = slices.Insert(changes, 0, change)
	}
	return changes
}
