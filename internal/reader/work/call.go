// Package work reads what a coding agent did from the messages of its sessions:
// the commands that it ran, what failed and what mended that, and where it left
// off. It goes by structure alone, and stores nothing.
package work

import (
	"regexp"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

// The fields of a message's metadata that say where a coding session was.
const (
	BranchField = "branch"
	FolderField = "folder"
)

// OutputSuffix, after the id of a call, is the id of its output.
const OutputSuffix = "/output"

// AsideField marks, in its metadata, what the user said in the midst of an agent's work. Its value is answer, feedback or queued.
const AsideField = "aside"

// A Kind is what a coding agent's tool does.
type Kind uint8

// The kinds. Any message that is no call of such a tool has NoCall.
const (
	NoCall Kind = iota
	Looks       // reads, searches, asks or delegates
	Edits
	Runs
	Plans // keeps the list of to-dos
)

// tools are those of Claude Code, Codex, Gemini CLI and Cursor.
var tools = byName(map[Kind]string{
	Runs:  "Bash PowerShell Shell shell shell_command exec_command local_shell run_shell_command run_terminal_cmd",
	Edits: "Edit MultiEdit Write NotebookEdit StrReplace Delete ApplyPatch apply_patch write_file replace edit_file search_replace delete_file",
	Plans: "TodoWrite TaskCreate TaskUpdate update_plan write_todos todo_write",
	Looks: "Read Grep Glob LS NotebookRead WebFetch WebSearch Task Agent Skill ToolSearch TaskList TaskGet TaskOutput TaskStop BashOutput KillShell " +
		"EnterPlanMode ExitPlanMode AskUserQuestion SemanticSearch ReadLints read_file read_many_files list_directory list_dir glob grep grep_search " +
		"search_file_content codebase_search file_search view_image write_stdin web_fetch google_web_search",
})

func byName[T comparable](lists map[T]string) map[string]T {
	named := map[string]T{}
	for value, names := range lists {
		for name := range strings.FieldsSeq(names) {
			named[name] = value
		}
	}
	return named
}

// A Call is a use of a coding agent's tool.
type Call struct {
	Kind Kind
	Tool string
	// Subject is its command, its path, or else its arguments.
	Subject string
}

// CallOf reads a message whose text is "TOOL: SUBJECT", or whose action names the tool.
func CallOf(m memory.Message) Call {
	name, subject, _ := strings.Cut(m.Text, ": ")
	kind := tools[name]
	switch {
	case m.Action == "" && (m.Role != memory.RoleAssistant || m.Origin != "" || subject == ""):
		return Call{}
	case m.Action == "" && kind != Runs && kind != Plans && (strings.HasSuffix(subject, ".") || strings.Contains(subject, "\n")):
		return Call{} // a reply that happens to start so
	case tools[m.Action] == Edits && m.Text != "" && !strings.ContainsAny(m.Text, ":./\\"):
		return Call{} // a step of some other work, such as "replace"
	case m.Action == "" || m.Action == name:
		if strings.HasPrefix(name, "mcp__") {
			kind = Looks
		}
		return Call{kind, name, subject}
	case tools[m.Action] == Runs || !strings.Contains(m.Text, " "):
		return Call{tools[m.Action], m.Action, m.Text}
	}
	return Call{}
}

// Command returns the line that a shell was given, or "".
func (c Call) Command() string {
	if c.Kind != Runs {
		return ""
	}
	return c.Subject
}

// Paths returns the files that an edit changes.
func (c Call) Paths() (paths []string) {
	if c.Kind != Edits {
		return nil
	}
	for _, match := range patchedFile.FindAllStringSubmatch(c.Subject, -1) {
		paths = append(paths, match[1])
	}
	if paths != nil || c.Subject == "" || strings.ContainsAny(c.Subject, "\n{") {
		return paths
	}
	return strings.Split(strings.ReplaceAll(c.Subject, `\`, "/"), ", ")
}

// patchedFile finds a path in a patch, or in arguments as JSON.
var patchedFile = regexp.MustCompile(`(?:\*\*\* (?:Add|Update|Delete) File: |"(?:path|target_file)":")([^\n"\\]+)`)
