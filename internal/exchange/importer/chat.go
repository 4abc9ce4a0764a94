package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// A block is a typed part of a message's content, as OpenAI and Anthropic write them.
type block struct {
	Type string          `json:"type"`
	Text json.RawMessage `json:"text"`
	// These belong to a tool's call, or to its result.
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`
}

// blocksOf reads content that is a string, a block, or a list of either.
func blocksOf(content json.RawMessage) ([]block, error) {
	items := []json.RawMessage{content}
	if begins(content, '[') {
		items = nil
		if err := parse("content", content, &items); err != nil {
			return nil, err
		}
	}
	blocks := make([]block, len(items))
	for i, item := range items {
		if !begins(item, '{') {
			blocks[i].Text = item
		} else if err := parse("content", item, &blocks[i]); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

// text returns what a block says. Reasoning and pictures say nothing.
func (b block) text() string {
	if !slices.Contains([]string{"", "text", "input_text", "output_text"}, b.Type) {
		return ""
	}
	text, _ := scalar(b.Text)
	return text
}

func joinText(blocks []block) string {
	said := each.Where(each.Map(blocks, block.text), func(text string) bool { return strings.TrimSpace(text) != "" })
	return strings.Join(said, "\n\n")
}

// TextOf returns the text in content of any shape, such as a tool's result.
func TextOf(content json.RawMessage) string {
	blocks, _ := blocksOf(content) // a result of another shape has no text
	return joinText(blocks)
}

// maxToolText is how much is kept of a tool's arguments, and in a coding session of its output.
const maxToolText = 1000

func clipped(s string) string {
	if s = strings.TrimSpace(redact.WithoutPrivate(s, nil)); len(s) > maxToolText {
		return opening(s, maxToolText) + " …"
	}
	return s
}

// plainBrackets undoes the escapes by which some writers of JSON, Go's among them, would disguise a <private> tag.
var plainBrackets = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003C`, "<", `\u003e`, ">", `\u003E`, ">", `\/`, "/")

// describeCall words a tool's call by the arguments that say what it did.
func describeCall(name string, input json.RawMessage) string {
	if arguments, isString := scalar(input); isString {
		input = json.RawMessage(arguments) // OpenAI sends them as JSON within a string
	}
	var arguments object
	var compact bytes.Buffer
	if json.Unmarshal(input, &arguments) != nil || json.Compact(&compact, input) != nil {
		return strings.TrimSuffix(name+": "+clipped(string(input)), ": ")
	}
	subject := arguments.text("command", "filepath", "notebookpath", "pattern", "url")
	if subject == "" && len(arguments) > 0 {
		subject = plainBrackets.Replace(compact.String())
	}
	if begins(arguments.get("todos", "plan"), '[') { // what is still open comes last
		return name + ": " + opening(redact.WithoutPrivate(subject, nil), maxTodoText)
	}
	return strings.TrimSuffix(name+": "+clipped(subject), ": ")
}

func isChatMessage(o object) bool {
	if o.get("role") != nil {
		return o.get("text") == nil && (o["content"] != nil || o.get("content", "message", "toolcalls", "functioncall", "parts") != nil)
	}
	_, isRole := roleOf(o.text("sender", "author", "from", "type"))
	return isRole && o.get("content", "message", "value") != nil
}

// readChatMessage reads a message of OpenAI's or Anthropic's API. Each call of
// a tool and each result becomes a message of its own.
func (f *file) readChatMessage(o object, shared memory.Message) error {
	f.recognize(formatChat)
	m, content, err := f.fieldsOf(o, "toolcalls", "toolcallid", "functioncall", "parts", "value", "type", "refusal", "annotations")
	if err != nil {
		return err
	}
	if content == nil {
		content = o.get("parts", "value")
	}
	blocks, err := blocksOf(content)
	if err != nil {
		return err
	}
	var calls []struct{ Function object }
	if err := parse("tool_calls", o.get("toolcalls"), &calls); err != nil {
		return err
	}
	var legacy object
	if err := parse("function_call", o.get("functioncall"), &legacy); err != nil {
		return err
	}
	for _, call := range append(calls, struct{ Function object }{legacy}) {
		if call.Function != nil {
			blocks = append(blocks, block{Type: "tool_use", Name: call.Function.text("name"), Input: call.Function.get("arguments")})
		}
	}
	if m.Role == "" {
		m.Role, _ = roleOf(o.text("type"))
	}
	return each.Try(turnsOf(inherit(m, shared), blocks), f.addChat)
}

// turnsOf splits a message into the results that it brings, its text, and the calls that it makes.
func turnsOf(m memory.Message, blocks []block) (turns []memory.Message) {
	var calls []memory.Message
	for i, b := range blocks {
		part := m
		if m.ID != "" {
			part.ID = Numbered(m.ID+"/tool", i)
		}
		switch b.Type {
		case "tool_result":
			part.Role, part.Text = memory.RoleTool, TextOf(b.Content)
			turns = append(turns, part)
		case "tool_use":
			part.Role, part.Action, part.Text = memory.RoleAssistant, b.Name, describeCall(b.Name, b.Input)
			calls = append(calls, part)
		}
	}
	if m.Text = joinText(blocks); m.Text != "" || len(turns)+len(calls) == 0 {
		turns = append(turns, m)
	}
	return append(turns, calls...)
}

// readSystemPrompt reads the prompt that Anthropic's requests have beside their messages.
func (f *file) readSystemPrompt(around object, shared memory.Message) error {
	if around.get("system") == nil || around.get("messages") == nil {
		return nil
	}
	shared.Role, shared.Text = memory.RoleSystem, TextOf(around.get("system"))
	return f.addTurn(f.Place, shared)
}

// A chat is a conversation that names no session. It gets one from how it
// opens, up to the user's first message, which stays the same as it grows.
type chat struct {
	session string
	opening []Record
}

const maxOpening = 16

func (f *file) addChat(m memory.Message) error {
	if m.Session != "" || f.chat.session != "" {
		m.Session = cmp.Or(m.Session, f.chat.session)
		return f.addTurn(f.Place, m)
	}
	f.chat.opening = append(f.chat.opening, Record{Place: f.Place, Message: m})
	if m.Role == memory.RoleUser || len(f.chat.opening) == maxOpening {
		return f.nameChat()
	}
	return nil
}

func (f *file) nameChat() error {
	opening := f.chat.opening
	texts := each.Map(opening, func(r Record) string { return r.Message.Text })
	f.chat = chat{session: ids.Derive("chat", texts...)}
	return each.Try(opening, func(r Record) error {
		r.Message.Session = f.chat.session
		return f.addTurn(r.Place, r.Message)
	})
}

func (f *file) endChat() (err error) {
	if len(f.chat.opening) > 0 {
		err = f.nameChat()
	}
	f.chat = chat{}
	return err
}
