package proxy

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// A protocol is one shape of a chat's requests and replies.
type protocol struct {
	read func(request gjson.Result) conversation
	// insert returns the call's body with a block, which may be blank, after the prompt's own content.
	insert func(c *call, prompt turn, block string) (string, error)
	reply  func(body gjson.Result) reply
	// stream returns no turns unless the events reach the reply's end.
	stream func(events iter.Seq[gjson.Result]) reply
}

// protocols are by path.
var protocols = map[string]protocol{
	"/chat/completions": {readChat, insertInChat, chatReply, chatStream},
	"/responses":        {readResponses, insertInResponses, responsesReply, responsesStream},
	"/messages":         {readMessages, insertInMessages, messagesReply, messagesStream},
}

// A conversation is what a request holds of one, without its system prompts.
type conversation struct {
	turns []turn
	// follows names the reply that the turns come after, and kept the conversation, if the provider has the history.
	follows, kept string
}

// A reply is what a model answered.
type reply struct {
	turns []turn
	// id is set if a later request can follow it.
	id string
}

// A turn is something said, the call of a tool, or the result of one.
type turn struct {
	role    memory.Role
	speaker string
	// text holds a call's arguments.
	text string
	// other is the JSON of a turn that has no text, such as a picture.
	other string
	// tool is set on a call, and callID on a call and its result.
	tool, callID string
	failed       bool
	// at is the index of its message in the request.
	at int
}

func (t turn) isAssistant() bool { return t.role == memory.RoleAssistant }

// words returns the text less what an agent's program put in the user's mouth.
func (t turn) words() string { return importer.Turn(memory.Message{}, t.role, t.text).Text }

// promptBefore returns the index of the last turn before end in which the user spoke, or -1.
func (c conversation) promptBefore(end int) int {
	for i, t := range slices.Backward(c.turns[:end]) {
		besideResult := i > 0 && c.turns[i-1].role == memory.RoleTool && c.turns[i-1].at == t.at
		if t.role == memory.RoleUser && (!besideResult || t.words() != "") {
			return i
		}
	}
	return -1
}

// said returns the turn, if any, of a message's content: a string or a list of parts.
func said(role memory.Role, content gjson.Result, at int) []turn {
	t := turn{role: role, text: textOf(content), at: at}
	if t.text == "" && role != memory.RoleUser {
		return nil
	}
	if t.text == "" {
		t.other = content.Raw
	}
	return []turn{t}
}

func textOf(content gjson.Result) string {
	if content.Type == gjson.String {
		return content.Str
	}
	var texts []string
	for _, part := range content.Array() {
		if text := first(part, "text", "refusal").Str; text != "" && part.Get("type").Str != "reasoning" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// first returns the first of an object's fields that is neither missing, null nor blank.
func first(object gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if value := object.Get(path); value.String() != "" {
			return value
		}
	}
	return gjson.Result{}
}

// textPart returns the JSON of a part whose text is JSON already.
func textPart(kind, text string) string { return `{"type":"` + kind + `","text":` + text + `}` }

func quoted(text string) string {
	var out strings.Builder
	_ = wire.NewEncoder(&out).Encode(text) // strings always encode
	return strings.TrimSpace(out.String())
}
