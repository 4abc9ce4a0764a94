package work

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// A Session is the messages of one session in one project, with each call joined to its output.
type Session struct {
	steps []*step
	// folder is the outermost that it worked in, or "".
	folder, branch string
}

// A step is a prompt, a reply or a call.
type step struct {
	memory.Episode
	call     Call
	output   memory.Episode
	commands []Command
	// errors are the lines that report a failure, in a run's output or a prompt.
	errors []string
	// failed is set on a call that failed, and on a prompt that shows errors.
	failed bool
}

// isPrompt leaves out the answer to an agent's question, which starts no new piece of work.
func (s *step) isPrompt() bool {
	return s.Role == memory.RoleUser && s.Metadata[AsideField] != "answer"
}

func (s *step) isReply() bool {
	return s.Role == memory.RoleAssistant && s.call.Kind == NoCall && s.Action == ""
}

// checks reports whether s ran something with a purpose.
func (s *step) checks() bool {
	return slices.ContainsFunc(s.commands, func(c Command) bool { return c.Purpose != "" })
}

func (s *step) passed() bool { return !s.failed && s.checks() }

// gitBranch finds the branch in what Git prints.
var gitBranch = regexp.MustCompile(`(?m)^(?:On branch (\S+)|Switched to (?:a new )?branch '(\S+)'|\[(\S+) [0-9a-f]{7,}\] )`)

// Read takes a session's messages in the order in which they were said.
func Read(messages []memory.Episode) *Session {
	s, calls := new(Session), map[string]*step{}
	var last *step
	for _, m := range messages {
		if folder, _ := m.Metadata[FolderField].(string); folder != "" && (s.folder == "" || len(folder) < len(s.folder)) {
			s.folder = strings.ReplaceAll(folder, `\`, "/")
		}
		branch, _ := m.Metadata[BranchField].(string)
		s.branch = cmp.Or(branch, s.branch)
		switch {
		case m.Role == memory.RoleTool && m.Action == "":
			if call := cmp.Or(calls[strings.TrimSuffix(m.ID, OutputSuffix)], last); call != nil && call.output.Text == "" {
				if call.output = m; strings.Contains(call.call.Subject, "git ") {
					for _, match := range gitBranch.FindAllStringSubmatch(m.Text, -1) {
						s.branch = cmp.Or(match[1:]...)
					}
				}
			}
		case m.Text != "" && m.Origin == "" && m.Role != memory.RoleSystem:
			last = &step{Episode: m, call: CallOf(m.Message)}
			s.steps, calls[m.ID] = append(s.steps, last), last
		}
	}
	s.steps = slices.DeleteFunc(s.steps, (*step).refused)
	for _, step := range s.steps {
		step.judge()
	}
	return s
}

// refused reports whether the user kept a call from being made.
func (s *step) refused() bool {
	return strings.HasPrefix(s.output.Text, "The user doesn't want to ") || slices.Contains([]string{"denied", "rejected", "refused", "cancelled"}, s.Outcome)
}

func (s *step) judge() {
	if s.commands = Commands(s.call.Command()); s.isPrompt() {
		s.errors = Errors(s.Text)
	} else if s.commands != nil && (s.Outcome != "success" || slices.ContainsFunc(s.commands, func(c Command) bool { return !c.Chore })) {
		s.errors = Errors(s.output.Text)
	}
	s.failed = s.errors != nil || s.Outcome == "failure"
}

// turns cuts the steps before each prompt.
func (s *Session) turns() (turns [][]*step) {
	for i, step := range s.steps {
		if i == 0 || step.isPrompt() {
			turns = append(turns, nil)
		}
		turns[len(turns)-1] = append(turns[len(turns)-1], step)
	}
	return turns
}

// files returns those that steps changed, the latest first, and without the agent's own scratch files.
func (s *Session) files(steps []*step) (files []string) {
	for _, step := range slices.Backward(steps) {
		if !step.failed {
			files = each.AppendNew(files, each.Map(step.call.Paths(), func(path string) string { return s.relative(path, step.Project) })...)
		}
	}
	return slices.DeleteFunc(files, func(path string) bool {
		return strings.HasPrefix(path, "/tmp/") || strings.HasPrefix(path, "/") && strings.Contains(path, "/.claude/")
	})
}

// relative takes the session's folder off a path or, for want of one, the folder that has the project's name.
func (s *Session) relative(path, project string) string {
	if rest, found := strings.CutPrefix(path, strings.TrimSuffix(s.folder, "/")+"/"); found && s.folder != "" {
		return rest
	}
	if _, rest, found := strings.Cut(path, "/"+project[strings.LastIndex(project, "/")+1:]+"/"); found && (path[0] == '/' || strings.Contains(path, ":/")) {
		return rest
	}
	return path
}

// line returns a command without the session's folder, which the next may not have.
func (s *Session) line(c Command) string {
	if s.folder == "" {
		return c.Line
	}
	return strings.NewReplacer("cd "+s.folder+" && ", "", "cd "+s.folder+"/", "cd ", " -C "+s.folder+" ", " ", s.folder+"/", "./").Replace(c.Line)
}

func sources(steps ...*step) (ids []string) {
	for _, step := range steps {
		if step != nil {
			ids = each.AppendNew(ids, step.ID)
		}
	}
	return ids
}
