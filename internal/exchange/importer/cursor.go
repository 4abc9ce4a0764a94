package importer

import (
	"cmp"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// A cursorChat is a transcript of Cursor's agent. Its lines name neither session nor folder, and have no results of tools.
type cursorChat struct{ agentSession }

func (f *file) isCursorLine(o object) bool {
	return f.cursor != nil || o.text("type") == "turn_ended" || f.format == "" && o["role"] != nil && o["type"] == nil && o["text"] == nil && begins(o["message"], '{')
}

var (
	cursorPath  = pattern(`([^/]+)/agent-transcripts/`)
	cursorQuery = pattern(`(?s)<user_query>(.*)</user_query>`)
	cursorTime  = pattern(`<timestamp>([^<]*)</timestamp>`)
	uuidName    = pattern(`^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

func (f *file) beginCursor() *cursorChat {
	if f.recognize(formatCursor); f.cursor == nil {
		f.cursor = &cursorChat{agentSession{file: f, shared: memory.Message{Time: f.onDisk.modified}}}
		slug := captured(cursorPath(), f.fullName())
		if slug != "" || uuidName().MatchString(f.title()) {
			f.cursor.shared.Session = f.title()
		}
		f.cursor.workIn(f.folderOf(slug), "")
	}
	return f.cursor
}

func (c *cursorChat) readLine(o object) error {
	var body struct{ Content json.RawMessage }
	if !begins(o["message"], '{') {
		c.skip(skipNoMessage, 1)
		return nil
	}
	if err := parse("message", o["message"], &body); err != nil {
		return err
	}
	blocks, err := blocksOf(body.Content)
	if err != nil {
		return err
	}
	role, _ := roleOf(o.text("role"))
	return c.readTurn(role, blocks)
}

func (c *cursorChat) readTurn(role memory.Role, blocks []block) error {
	if strings.HasSuffix(filepath.ToSlash(filepath.Dir(c.File)), "/subagents") {
		c.skip(skipSubagent, 1)
		return nil
	}
	text, when := strings.TrimSuffix(strings.TrimSpace(joinText(blocks)), "[REDACTED]"), ""
	if role == memory.RoleUser {
		when = timeIn(captured(cursorTime(), text))
		text = cmp.Or(captured(cursorQuery(), text), withoutLeadingTags(text))
	}
	c.shared.Session = cmp.Or(c.shared.Session, ids.Derive("cursor", when, text))
	err := c.at("timestamp", when)
	switch calls := each.Count(blocks, func(b block) bool { return strings.HasPrefix(b.Type, "tool_") }); {
	case err != nil:
	case text != "" && (role == memory.RoleUser || role == memory.RoleAssistant):
		err = c.say(role, text)
	case calls == 0:
		c.skip(skipContext, 1)
	}
	return cmp.Or(err, each.Try(blocks, func(b block) (err error) {
		switch {
		case b.Type == "tool_use" && b.ID == "":
			err = cmp.Or(c.at("", ""), c.attempt(b.Name, b.Input))
		case b.Type == "tool_use":
			_, err = c.call(b.ID, b.Name, b.Input)
		case b.Type == "tool_result" && b.ToolUseID != "":
			err = c.result(b.ToolUseID, TextOf(b.Content), b.IsError)
		}
		return err
	}))
}

// isCursorText knows the transcripts of older versions, which are plain text.
func isCursorText(head string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
	return strings.TrimSpace(first) == "user:" && strings.Contains(head, "<user_query>")
}

var (
	cursorMark    = pattern(`^\[(Thinking|Tool call|Tool result)\] ?(.*)`)
	cursorSubject = pattern(`(?ms)^  (?:command|path|target_file|file_path|pattern): (.*?)(?:\n  \w+: |\z)`)
)

// readCursorText cuts a transcript at each line that names a role or begins with a mark. Nothing
// shows where a thought ends, so only its first line is left out.
func (f *file) readCursorText(text io.Reader) error {
	c := f.beginCursor()
	var role memory.Role
	var mark, tool string
	var lines []string
	end := func() error {
		said := strings.TrimSpace(strings.Join(lines, "\n"))
		subject := captured(cursorSubject(), strings.Join(lines, "\n"))
		switch lines = nil; {
		case mark == "Tool call":
			return c.readTurn(role, []block{{Type: "tool_use", Name: tool, Input: arguments("command", strings.TrimSpace(subject))}})
		case mark == "Tool result" || said == "":
			return nil
		}
		return c.readTurn(role, []block{{Text: quoted(said)}})
	}
	inQuery := false
	err := f.eachLine(text, func(line string) (err error) {
		line = strings.TrimRight(line, " \t")
		speaker := map[string]memory.Role{"user:": memory.RoleUser, "assistant:": memory.RoleAssistant, "A:": memory.RoleAssistant}[line]
		switch marked := cursorMark().FindStringSubmatch(line); {
		case speaker != "" && !inQuery:
			err = end()
			role, mark = speaker, ""
		case marked != nil && role == memory.RoleAssistant:
			err = end()
			mark, tool = marked[1], marked[2]
		default:
			inQuery = role == memory.RoleUser && (inQuery || strings.Contains(line, "<user_query>")) && !strings.Contains(line, "</user_query>")
			lines = append(lines, line)
		}
		return err
	})
	return cmp.Or(err, end())
}
