package importer

import (
	"cmp"
	"io"
	"path/filepath"
	"strings"

	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

const (
	aiderStart = "# aider chat started at "
	// aiderName is hidden, and is read all the same.
	aiderName = ".aider.chat.history.md"
)

// An aiderChat is Aider's history: "####" begins the user's lines, ">" the program's, and the rest is the model's.
type aiderChat struct {
	agentSession
	// padded is set if the first two end in two spaces, as Aider writes them. A reply's own headings and quotations do not.
	padded bool
	fence  fence
	// role wrote lines, which began at start.
	role  memory.Role
	lines []string
	start int
	// test is the command of a /test that waits for its outcome.
	test string
}

func isAider(head string) bool { return strings.HasPrefix(strings.TrimSpace(head), aiderStart) }

var paddedPrompt = pattern(`(?m)^#### .*  $`)

func (f *file) readAider(text io.Reader, head string) error {
	f.recognize(formatAider)
	a := &aiderChat{agentSession: agentSession{file: f}, padded: paddedPrompt().MatchString(head)}
	// Aider keeps it at the top of the repository, or else where it was started.
	if a.workIn(f.repository(), ""); a.folder == "" && filepath.Base(f.onDisk.path) == aiderName && f.project == "" {
		a.workIn(filepath.Dir(f.onDisk.path), "")
	}
	return cmp.Or(f.eachLine(text, a.readLine), a.endTurn(), a.endTest(false))
}

func (a *aiderChat) readLine(line string) error {
	if started, found := strings.CutPrefix(line, aiderStart); found {
		err := cmp.Or(a.endTurn(), a.endTest(false), a.at("time", started))
		a.shared.Session, a.calls, a.fence = ids.Derive("aider", a.shared.Project, strings.TrimSpace(started)), 0, ""
		return err
	}
	role, said := memory.RoleAssistant, line
	if mark, rest, _ := strings.Cut(line, " "); a.padded && strings.HasSuffix(line, "  ") || !a.padded && !a.fence.holds(line) {
		if marked := map[string]memory.Role{"####": memory.RoleUser, ">": memory.RoleTool}[mark]; marked != "" {
			role, said = marked, rest
		}
	}
	var err error
	if role != a.role {
		err = a.endTurn()
		a.role, a.start = role, a.Line
	}
	a.lines = append(a.lines, strings.TrimRight(said, " "))
	return err
}

func (a *aiderChat) endTurn() error {
	text := strings.TrimSpace(strings.Join(a.lines, "\n"))
	if a.lines = nil; text == "" {
		return nil
	}
	defer func(line int) { a.Line = line }(a.Line)
	if a.Line = a.start; a.role == memory.RoleTool {
		return a.readNotices(text)
	}
	if err := cmp.Or(a.endTest(false), a.at("", "")); err != nil || a.role == memory.RoleAssistant {
		return cmp.Or(err, a.say(a.role, text))
	}
	command := aiderCommand().FindStringSubmatch(text)
	if command == nil {
		return a.say(a.role, text)
	}
	switch name, rest := command[1]+command[2], strings.TrimSpace(command[3]); {
	case rest == "":
	case name == "ask" || name == "code" || name == "architect" || name == "context":
		return a.say(a.role, rest)
	case name == "run" || name == "!":
		return a.attempt("shell", arguments("command", rest))
	case name == "git":
		return a.attempt("shell", arguments("command", "git "+rest))
	case name == "test":
		a.test = rest
		return nil
	}
	a.skip("slash command", 1)
	return nil
}

var (
	aiderCommand = pattern(`(?s)^(?:/([\w-]+)(?:\s|$)|(!)|<blank>$)(.*)`)
	aiderNotice  = pattern(`(?m)^(?:Applied edit to (.+)|Running (.+)|Commit [0-9a-f]{7,} (.+)|## Running: (.+)((?s:.*?))(?:^Attempt to fix|^Fix lint|\z))`)
	// aiderAdded follows /test only if that failed.
	aiderAdded = pattern(`(?m)^Added \d+ lines? of output`)
)

// readNotices takes the actions from what the program printed. A linter's command is printed only when it fails.
func (a *aiderChat) readNotices(text string) error {
	err := a.endTest(aiderAdded().MatchString(text))
	a.skip(skipNoMessage, 1)
	for _, notice := range aiderNotice().FindAllStringSubmatch(text, -1) {
		switch err = cmp.Or(err, a.at("", "")); {
		case err != nil:
		case notice[1] != "":
			err = a.act("", "edit_file", arguments("path", notice[1]), "", false)
		case notice[2] != "":
			err = a.attempt("shell", arguments("command", notice[2]))
		case notice[3] != "":
			err = a.act("", "shell", arguments("command", "git commit -m "+string(quoted(notice[3]))), "", false)
		default:
			err = a.act("", "shell", arguments("command", notice[4]), notice[5], true)
		}
	}
	return err
}

func (a *aiderChat) endTest(failed bool) error {
	command := a.test
	if a.test = ""; command == "" {
		return nil
	}
	return a.act("", "shell", arguments("command", command), "", failed)
}
