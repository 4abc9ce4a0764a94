package work

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/rem-rag/remrag/internal/reader/text"
)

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
