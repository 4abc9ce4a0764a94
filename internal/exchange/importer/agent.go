package importer

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
)

// The reasons for skipping that the agents' histories share.
const (
	skipNoMessage = "line that is no message"
	skipSubagent  = "subagent's message"
	skipContext   = "text that the agent injected"
)

// pattern compiles an expression when it is first needed.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// captured returns the first group of an expression's first match in text, or "".
func captured(expression *regexp.Regexp, text string) string {
	if match := expression.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// An agentSession stores what any coding agent did as Claude Code's transcripts are stored.
type agentSession struct {
	*file
	// shared holds its id, its project and the time that it has come to.
	shared         memory.Message
	folder, branch string
	// calls counts those that had no id.
	calls int
}

// workIn sets the folder that the session goes on in.
func (s *agentSession) workIn(folder, remote string) {
	if folder != "" {
		s.folder, s.shared.Project = folder, s.projectOf(whereabouts{dir: folder, remote: remote, inGit: s.branch != ""})
	}
}

// at moves on to a time that is spelled so. Without one, a microsecond keeps the order.
func (s *agentSession) at(field, spelled string) error {
	when, err := s.timeOf(field, spelled)
	if when.IsZero() && !s.shared.Time.IsZero() {
		when = s.shared.Time.Add(time.Microsecond)
	}
	s.shared.Time = when
	return err
}

func (s *agentSession) say(role memory.Role, text string) error {
	if s.folder == "" && s.project == "" {
		s.warn("some sessions name no folder, so what was said in them holds in every project; to keep it to one, give --project")
	}
	turn := Turn(s.shared, role, text)
	if turn.Text != "" {
		turn.ID = Numbered(turn.ID, s.repeats.Next("", turn.ID))
	}
	return s.addTurn(s.Place, Placed(turn, s.folder, s.branch))
}

// call begins an action, which waits for its result, and returns its id.
func (s *agentSession) call(id, tool string, input json.RawMessage) (string, error) {
	if id == "" {
		s.calls++
		id = "#" + strconv.Itoa(s.calls)
	}
	if ours := captured(ourTool(), tool); ours != "" {
		tool = "mcp__remrag__" + ours
	}
	return id, s.readToolBlocks(s.shared, []block{{Type: "tool_use", ID: id, Name: tool, Input: OwnArguments(tool, input)}}, nil)
}

func (s *agentSession) result(id, output string, failed bool) error {
	return s.readToolBlocks(s.shared, []block{{Type: "tool_result", ToolUseID: id, Content: quoted(output), IsError: failed}}, nil)
}

// act stores an action with its result.
func (s *agentSession) act(id, tool string, input json.RawMessage, output string, failed bool) error {
	id, err := s.call(id, tool, input)
	if err != nil {
		return err
	}
	return s.result(id, output, failed)
}

// attempt stores an action whose result the history does not tell.
func (s *agentSession) attempt(tool string, input json.RawMessage) error {
	_, err := s.call("", tool, input)
	return cmp.Or(err, s.endActions())
}

func quoted(text string) json.RawMessage {
	data, _ := json.Marshal(text) // strings always marshal
	return data
}

func arguments(name, value string) json.RawMessage {
	return json.RawMessage(`{"` + name + `":` + string(quoted(value)) + `}`)
}

var (
	// ourTool matches the names that the agents give to remrag's own tools.
	ourTool     = pattern(`^(?:mcp_+)?remrag[_.-]+(.+)`)
	patchedFile = pattern(`(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)`)
	openingTag  = pattern(`^<([a-z][\w-]*)[ >]`)
)

// OwnArguments reduces those of an agent's own tool to its command or its files.
func OwnArguments(tool string, input json.RawMessage) json.RawMessage {
	if subject := subjectOf(tool, input); subject != "" {
		return arguments("command", subject)
	}
	return input
}

// subjectOf returns the command or the files of a call of an agent's own tool, or "" to leave that to [describeCall].
func subjectOf(tool string, input json.RawMessage) string {
	kind := work.CallOf(memory.Message{Action: tool, Text: tool + ": "}).Kind
	if kind == work.NoCall || strings.HasPrefix(tool, "mcp__") {
		return ""
	}
	var given object
	subject, _ := scalar(input)
	if json.Unmarshal(input, &given) == nil {
		subject = cmp.Or(commandLine(given.get("cmd", "command")), given.text("input", "patch", "pattern", "filepath", "absolutepath", "targetfile", "path", "dirpath"))
	}
	var paths []string
	for _, match := range patchedFile().FindAllStringSubmatch(subject, -1) {
		paths = append(paths, strings.TrimSpace(match[1]))
	}
	if kind == work.Edits && paths != nil {
		return strings.Join(paths, ", ")
	}
	return subject
}

// commandLine reads a command that is a string or a list of words, and unwraps one that only starts a shell.
func commandLine(command json.RawMessage) string {
	var words []string
	if json.Unmarshal(command, &words) != nil {
		line, _ := scalar(command)
		return line
	}
	if n := len(words); n > 2 && startsShell().MatchString(strings.Join(words[:n-1], " ")) {
		return words[n-1]
	}
	for i, word := range words {
		if strings.ContainsAny(word, " \t") && !strings.Contains(word, "\n") {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

var startsShell = pattern(`(?i)(?:^|[/\\])(?:\w{0,2}sh|powershell|cmd)(?:\.exe)?(?: -\w+)* (?:-l?c|-command|/c)$`)

// withoutLeadingTags returns text less the elements that it opens with, in which agents put context in the user's mouth.
func withoutLeadingTags(text string) string {
	for {
		text = strings.TrimSpace(text)
		_, rest, closed := strings.Cut(text, "</"+captured(openingTag(), text)+">")
		if !closed || !openingTag().MatchString(text) {
			return text
		}
		text = rest
	}
}
