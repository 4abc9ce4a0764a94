package importer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// A geminiChat is a session of Gemini CLI. It is held to its end, since a later line may repeat or rewind a message.
type geminiChat struct {
	agentSession
	header   object
	messages []geminiMessage
	// position holds where each id stands in messages.
	position map[string]int
}

type geminiMessage struct {
	Place
	ID, Type, Timestamp     string
	Content, DisplayContent json.RawMessage
	ToolCalls               []geminiCall
}

type geminiCall struct {
	Name, DisplayName, Status, Timestamp string
	Args, Result                         json.RawMessage
}

// A geminiPart is a piece of a message, or of a tool's result.
type geminiPart struct {
	Text             string
	Thought          bool
	FunctionResponse struct{ Response object }
}

func isGeminiHeader(o object) bool { return o["sessionId"] != nil && o["projectHash"] != nil }

// isGeminiLog knows an entry of logs.json, which has only prompts.
func isGeminiLog(o object) bool {
	return o["sessionId"] != nil && o["messageId"] != nil && begins(o["message"], '"')
}

// beginGemini reads the object around a session's messages, or the line before them.
func (f *file) beginGemini(header object) error {
	f.recognize(formatGemini)
	err := f.endGemini()
	f.gemini = &geminiChat{agentSession: agentSession{file: f}, header: header, position: map[string]int{}}
	f.gemini.shared.Session = header.text("sessionId")
	return cmp.Or(err, f.gemini.at("startTime", header.text("startTime")))
}

func (g *geminiChat) readLine(o object) error {
	var update struct{ Messages []object }
	if err := parse("$set", o["$set"], &update); err != nil {
		return err
	}
	switch rewound, found := g.position[o.text("$rewindTo")]; {
	case o["type"] != nil:
		return g.hold(o)
	case found:
		g.skip(skipBranch, len(g.messages)-rewound)
		for _, m := range g.messages[rewound:] {
			delete(g.position, m.ID)
		}
		g.messages = g.messages[:rewound]
	case len(g.messages) == 0 && update.Messages != nil: // a later list is what a compression left of them
		return each.Try(update.Messages, g.hold)
	default:
		g.skip(skipNoMessage, 1)
	}
	return nil
}

func (g *geminiChat) hold(o object) error {
	m := geminiMessage{Place: g.Place, ID: o.text("id"), Type: o.text("type"), Timestamp: o.text("timestamp"), Content: o["content"], DisplayContent: o["displayContent"]}
	err := parse("toolCalls", o["toolCalls"], &m.ToolCalls)
	if i, found := g.position[m.ID]; found && m.ID != "" {
		g.messages[i] = m
	} else {
		g.position[m.ID], g.messages = len(g.messages), append(g.messages, m)
	}
	return err
}

func (f *file) endGemini() error {
	g := f.gemini
	if f.gemini = nil; g == nil {
		return nil
	}
	if g.header.text("kind") == "subagent" {
		f.skip(skipSubagent, len(g.messages))
		return nil
	}
	g.workIn(cmp.Or(g.hashedRoot(), f.geminiRoot()), "")
	defer func(at Place) { f.Place = at }(f.Place)
	return each.Try(g.messages, func(m geminiMessage) error {
		f.Place = m.Place
		return m.Blame(g.readMessage(m))
	})
}

var absolutePath = pattern(`(?:/|[A-Za-z]:\\)[^\s"'<>*]+`)

// hashedRoot returns the project's folder, of which the header has only a hash, if some path in the session lies within it.
func (g *geminiChat) hashedRoot() string {
	want, tried := g.header.text("projectHash"), map[string]bool{}
	unescaped := strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\"`, `"`)
	for _, m := range g.messages {
		for _, raw := range append(each.Map(m.ToolCalls, func(c geminiCall) json.RawMessage { return c.Args }), m.Content) {
			for _, dir := range absolutePath().FindAllString(unescaped.Replace(string(raw)), maxNotes) {
				for ; dir != "" && !tried[dir]; dir = dir[:max(0, strings.LastIndexAny(dir, `/\`))] {
					if sum := sha256.Sum256([]byte(dir)); hex.EncodeToString(sum[:]) == want {
						return dir
					}
					tried[dir] = true
				}
			}
		}
	}
	return ""
}

// geminiRoot returns the folder that Gemini CLI noted beside a project's files, if it did.
func (f *file) geminiRoot() string {
	dir := f.onDisk.path
	for steps := 0; steps < 3 && dir != ""; steps++ {
		dir = filepath.Dir(dir)
		if root, err := os.ReadFile(filepath.Join(dir, ".project_root")); err == nil {
			return string(bytes.TrimSpace(root))
		}
	}
	return ""
}

func geminiParts(content json.RawMessage) []geminiPart {
	var items []json.RawMessage
	if json.Unmarshal(content, &items) != nil {
		items = []json.RawMessage{content}
	}
	return each.Map(items, func(item json.RawMessage) (part geminiPart) {
		if json.Unmarshal(item, &part) != nil {
			part.Text, _ = scalar(item)
		}
		return part
	})
}

// geminiText joins what content says. An answer is streamed in parts that end anywhere.
func geminiText(content json.RawMessage) string {
	var text strings.Builder
	for _, part := range geminiParts(content) {
		if !part.Thought {
			text.WriteString(part.Text + part.FunctionResponse.Response.text("output", "error"))
		}
	}
	return text.String()
}

var (
	geminiContext = pattern(`(?s)^/[\w:-]+(?:\s.*)?$|^System: Please continue\.$|--- Content from referenced files ---.*|` +
		`<(?:session_context|hook_context|state_snapshot)>.*?</(?:session_context|hook_context|state_snapshot)>`)
	geminiExit  = pattern(`(?m)^(?:Exit Code: -?[1-9]|Signal: [^(\n0]|Command was (?:automatically )?cancelled)`)
	geminiFrame = pattern(`(?m)</?untrusted_context>|\A(?s:Command: .*?\nDirectory: [^\n]*\n)|^(?:\w[\w ]*: \((?:none|empty)\)|Exit Code: 0|Process Group PGID: \d+)$\n?|^(?:Output|Stdout): `)
)

func (g *geminiChat) readMessage(m geminiMessage) error {
	if err := g.at("timestamp", m.Timestamp); err != nil {
		return err
	}
	text := geminiText(m.Content)
	switch {
	case m.Type == "user" && !bytes.Contains(m.Content, []byte(`"functionResponse"`)):
		return g.readTyped(cmp.Or(geminiText(m.DisplayContent), text))
	case m.Type != "gemini":
		g.skip(skipNoMessage, 1)
	case text != "" || len(m.ToolCalls) == 0:
		if err := g.say(memory.RoleAssistant, text); err != nil {
			return err
		}
	}
	return each.Try(m.ToolCalls, g.readCall)
}

func (g *geminiChat) readTyped(text string) error {
	if text = strings.TrimSpace(geminiContext().ReplaceAllString(text, "")); text == "" {
		g.skip(skipContext, 1)
		return nil
	}
	return g.say(memory.RoleUser, text)
}

// GeminiCallID stands in for the id of a call, which Gemini CLI's hooks do not learn. It is to be [Numbered] if the call is repeated.
func GeminiCallID(tool string, input json.RawMessage) string {
	return ids.Derive("gemini", tool, redact.WithoutPrivate(subjectOf(tool, input), nil))
}

func (g *geminiChat) readCall(c geminiCall) error {
	if err := g.at("timestamp", c.Timestamp); err != nil {
		return err
	}
	if strings.HasSuffix(c.DisplayName, "(remrag MCP Server)") && !ourTool().MatchString(c.Name) {
		c.Name = "remrag__" + c.Name
	}
	base := GeminiCallID(c.Name, c.Args)
	id := Numbered(base, g.repeats.Next(g.shared.Session, base))
	output, failed := geminiText(c.Result), c.Status != "success"
	switch {
	case !slices.Contains([]string{"success", "error", "cancelled"}, c.Status):
		_, err := g.call(id, c.Name, c.Args)
		return err
	case c.Name == "run_shell_command": // it succeeds whatever the command's exit code
		output, failed = geminiFrame().ReplaceAllString(output, ""), failed || geminiExit().MatchString(output)
	}
	return g.act(id, c.Name, c.Args, output, failed)
}

// readGeminiLog gives a prompt the id that it has in its session's own file, if there is one.
func (f *file) readGeminiLog(o object) error {
	f.recognize(formatGemini)
	g := geminiChat{agentSession: agentSession{file: f, shared: memory.Message{Session: o.text("sessionId")}}}
	g.workIn(f.geminiRoot(), "")
	return cmp.Or(g.at("timestamp", o.text("timestamp")), g.readTyped(o.text("message")))
}
