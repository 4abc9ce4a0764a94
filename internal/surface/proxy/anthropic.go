package proxy

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/rem-rag/remrag/memory"
)

func readMessages(request gjson.Result) (c conversation) {
	for i, message := range request.Get("messages").Array() {
		role, content := memory.Role(message.Get("role").Str), message.Get("content")
		switch {
		case role != memory.RoleUser && role != memory.RoleAssistant:
		case content.IsArray():
			c.turns = append(c.turns, partTurns(role, content.Array(), i)...)
		case content.Type == gjson.String:
			c.turns = append(c.turns, said(role, content, i)...)
		}
	}
	return c
}

// partTurns makes a turn of each call, of each result, and of what is said between them.
func partTurns(role memory.Role, parts []gjson.Result, at int) (turns []turn) {
	var between []string
	endSpeech := func() {
		if between != nil {
			turns, between = append(turns, said(role, gjson.Parse("["+strings.Join(between, ",")+"]"), at)...), nil
		}
	}
	for _, part := range parts {
		switch kind := part.Get("type").Str; {
		case strings.HasSuffix(kind, "tool_use"):
			endSpeech()
			turns = append(turns, turn{role: memory.RoleAssistant, tool: part.Get("name").Str, text: part.Get("input").Raw, callID: part.Get("id").Str, at: at})
		case strings.HasSuffix(kind, "tool_result"):
			endSpeech()
			turns = append(turns, turn{
				role: memory.RoleTool, text: textOf(part.Get("content")), callID: part.Get("tool_use_id").Str, failed: part.Get("is_error").Bool(), at: at,
			})
		default:
			between = append(between, part.Raw)
		}
	}
	endSpeech()
	return turns
}

func messagesReply(body gjson.Result) reply {
	return reply{turns: partTurns(memory.RoleAssistant, body.Get("content").Array(), 0)}
}

func messagesStream(events iter.Seq[gjson.Result]) reply {
	var (
		parts       []gjson.Result
		part        gjson.Result
		text, input strings.Builder
	)
	for event := range events {
		switch event.Get("type").Str {
		case "content_block_start":
			part, text, input = event.Get("content_block"), strings.Builder{}, strings.Builder{}
			text.WriteString(part.Get("text").Str)
		case "content_block_delta":
			text.WriteString(event.Get("delta.text").Str)
			input.WriteString(event.Get("delta.partial_json").Str)
		case "content_block_stop":
			if text.Len() > 0 {
				part = gjson.Parse(textPart("text", quoted(text.String())))
			} else if whole, err := sjson.SetRaw(part.Raw, "input", input.String()); err == nil && input.Len() > 0 {
				part = gjson.Parse(whole)
			}
			parts = append(parts, part)
		case "message_stop":
			return reply{turns: partTurns(memory.RoleAssistant, parts, 0)}
		}
	}
	return reply{}
}

// Anthropic caches a prompt up to each breakpoint, of which a request may have
// maxBreakpoints, and looks for an earlier entry within lookback parts of one.
const (
	breakpoint     = "cache_control"
	maxBreakpoints = 4
	lookback       = 20
)

// insertInMessages adds the block as a part of its own, behind the prompt's breakpoint.
func insertInMessages(c *call, prompt turn, block string) (body string, err error) {
	body = c.body
	if prompt == c.turns[len(c.turns)-1] {
		if body, err = keepCached(c, prompt, block != ""); err != nil {
			return "", err
		}
	}
	if block == "" {
		return body, nil
	}
	body, path, err := inParts(body, prompt.at)
	if err != nil {
		return "", err
	}
	return sjson.SetRaw(body, path+".-1", textPart("text", quoted(block)))
}

// keepCached returns the body with the breakpoints that a new prompt needs, if the client uses any.
func keepCached(c *call, prompt turn, hasBlock bool) (body string, err error) {
	body = c.body
	automatic := first(gjson.Parse(body), breakpoint).Raw
	if automatic != "" && hasBlock { // it would fall on the block, which the client will not send again
		if body, err = sjson.Delete(body, breakpoint); err != nil {
			return "", err
		}
		if body, err = withBreakpoint(body, prompt.at, automatic); err != nil {
			return "", err
		}
	}
	// What was cached of the turn before had its block. Only the entry at its prompt still matches.
	before := c.promptBefore(len(c.turns) - 1)
	if before < 0 || strings.Count(body, `"`+breakpoint+`"`) >= maxBreakpoints {
		return body, nil
	}
	distance, next := 0, ""
	for _, message := range gjson.Get(body, "messages").Array()[c.turns[before].at+1:] {
		for _, part := range message.Get("content").Array() {
			if next == "" {
				distance, next = distance+1, first(part, breakpoint).Raw
			}
		}
	}
	if next = cmp.Or(next, automatic); next == "" || distance < lookback {
		return body, nil
	}
	return withBreakpoint(body, c.turns[before].at, next)
}

// withBreakpoint marks the last part of a message, unless it is marked.
func withBreakpoint(body string, at int, value string) (string, error) {
	body, path, err := inParts(body, at)
	path = fmt.Sprintf("%s.%d.%s", path, gjson.Get(body, path+".#").Int()-1, breakpoint)
	if err != nil || gjson.Get(body, path).IsObject() {
		return body, err
	}
	return sjson.SetRaw(body, path, value)
}

// inParts makes a message's content a list, which means the same as a string, and returns its path.
func inParts(body string, at int) (changed, path string, err error) {
	path = fmt.Sprintf("messages.%d.content", at)
	if content := gjson.Get(body, path); content.Type == gjson.String {
		body, err = sjson.SetRaw(body, path, "["+textPart("text", content.Raw)+"]")
	}
	return body, path, err
}
