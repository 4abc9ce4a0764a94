package proxy

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/rem-rag/remrag/memory"
)

func readChat(request gjson.Result) (c conversation) {
	for i, message := range request.Get("messages").Array() {
		c.turns = append(c.turns, chatTurns(message.Get("role").Str, message, i)...)
	}
	return c
}

func chatTurns(role string, message gjson.Result, at int) (turns []turn) {
	switch role {
	case "user":
		turns = said(memory.RoleUser, message.Get("content"), at)
		turns[0].speaker = message.Get("name").Str
	case "tool", "function":
		turns = []turn{{role: memory.RoleTool, text: textOf(message.Get("content")), callID: first(message, "tool_call_id", "name").Str, at: at}}
	case "assistant":
		turns = said(memory.RoleAssistant, first(message, "content", "refusal", "audio.transcript"), at)
		for _, call := range first(message, "tool_calls", "function_call").Array() {
			name, arguments := chatCall(call)
			turns = append(turns, turn{role: memory.RoleAssistant, tool: name, text: arguments, callID: cmp.Or(call.Get("id").Str, name), at: at})
		}
	}
	return turns
}

// chatCall reads the call of a function or a custom tool, or a piece of one.
func chatCall(call gjson.Result) (name, arguments string) {
	return first(call, "function.name", "custom.name", "name").Str, first(call, "function.arguments", "custom.input", "arguments").String()
}

func chatReply(body gjson.Result) reply {
	return reply{turns: chatTurns("assistant", body.Get("choices.0.message"), 0)}
}

func chatStream(events iter.Seq[gjson.Result]) (r reply) {
	type pieces struct {
		id, name  string
		arguments strings.Builder
	}
	var text strings.Builder
	calls, ended := map[int64]*pieces{}, false
	for event := range events {
		if first(event, "error").Exists() {
			return r
		}
		choice := event.Get("choices.0")
		if choice.Get("index").Int() != 0 {
			continue
		}
		ended = ended || event.Raw == "[DONE]" || choice.Get("finish_reason").Str != ""
		text.WriteString(first(choice, "delta.content", "delta.refusal", "delta.audio.transcript").Str)
		for _, piece := range first(choice, "delta.tool_calls", "delta.function_call").Array() {
			i := piece.Get("index").Int()
			call := cmp.Or(calls[i], new(pieces))
			name, arguments := chatCall(piece)
			calls[i], call.id, call.name = call, cmp.Or(call.id, piece.Get("id").Str), cmp.Or(call.name, name)
			call.arguments.WriteString(arguments)
		}
	}
	if !ended {
		return r
	}
	if text.Len() > 0 {
		r.turns = []turn{{role: memory.RoleAssistant, text: text.String()}}
	}
	for _, i := range slices.Sorted(maps.Keys(calls)) {
		call := calls[i]
		r.turns = append(r.turns, turn{role: memory.RoleAssistant, tool: call.name, text: call.arguments.String(), callID: cmp.Or(call.id, call.name)})
	}
	return r
}

func readResponses(request gjson.Result) conversation {
	c := conversation{follows: request.Get("previous_response_id").Str, kept: first(request, "conversation.id", "conversation").Str}
	if input := request.Get("input"); input.Type == gjson.String {
		c.turns = said(memory.RoleUser, input, 0)
	} else {
		c.turns = itemTurns(input.Array())
	}
	return c
}

func itemTurns(items []gjson.Result) (turns []turn) {
	for i, item := range items {
		kind, role, callID := item.Get("type").Str, memory.Role(item.Get("role").Str), first(item, "call_id", "id").Str
		result := turn{role: memory.RoleTool, text: textOf(first(item, "output", "error")), callID: callID, failed: first(item, "error").Exists(), at: i}
		switch tool, isCall := strings.CutSuffix(kind, "_call"); {
		case role == memory.RoleUser || role == memory.RoleAssistant:
			turns = append(turns, said(role, item.Get("content"), i)...)
		case kind == "item_reference":
			turns = append(turns, turn{role: memory.RoleAssistant, other: item.Raw, at: i})
		case strings.HasSuffix(kind, "_call_output"):
			turns = append(turns, result)
		case isCall:
			arguments := first(item, "arguments", "input", "action", "queries", "code").String()
			turns = append(turns, turn{role: memory.RoleAssistant, tool: cmp.Or(item.Get("name").Str, tool), text: arguments, callID: callID, at: i})
			if result.text != "" { // the provider ran it
				turns = append(turns, result)
			}
		}
	}
	return turns
}

func responsesReply(body gjson.Result) reply {
	return reply{itemTurns(body.Get("output").Array()), body.Get("id").Str}
}

func responsesStream(events iter.Seq[gjson.Result]) reply {
	for event := range events {
		if kind := event.Get("type").Str; kind == "response.completed" || kind == "response.incomplete" {
			return responsesReply(event.Get("response"))
		}
	}
	return reply{}
}

func insertInChat(c *call, prompt turn, block string) (string, error) {
	return insertAfter(c.body, fmt.Sprint("messages.", prompt.at), "text", block)
}

func insertInResponses(c *call, prompt turn, block string) (body string, err error) {
	body = c.body
	if input := gjson.Get(body, "input"); input.Type == gjson.String && block != "" {
		if !cachesWholeMessages(body) {
			return sjson.SetRaw(body, "input", extended(input, block))
		}
		if body, err = sjson.SetRaw(body, "input", `[{"role":"user","content":`+input.Raw+`}]`); err != nil {
			return "", err
		}
	}
	return insertAfter(body, fmt.Sprint("input.", prompt.at), "input_text", block)
}

// insertAfter adds the block to the end of the user's message at path. That suits every
// model's template, and a cache of prefixes then holds all that the client will send again.
func insertAfter(body, path, partType, block string) (string, error) {
	message := gjson.Get(body, path)
	switch content := message.Get("content"); {
	case block == "":
		return body, nil
	case cachesWholeMessages(body):
		return sjson.SetRaw(body, path, message.Raw+`,{"role":"system","content":`+quoted(block)+`}`)
	case content.Type == gjson.String:
		return sjson.SetRaw(body, path+".content", extended(content, block))
	case content.IsArray():
		return sjson.SetRaw(body, path+".content.-1", textPart(partType, quoted(block)))
	}
	return body, nil
}

var breakpointModel = regexp.MustCompile(`gpt-(5\.([6-9]|\d\d)|[6-9])`)

// cachesWholeMessages reports whether the model, as those from GPT-5.6 on, caches only up to
// the end of the user's last message. With the block in it, no later call would match.
func cachesWholeMessages(body string) bool {
	return breakpointModel.MatchString(gjson.Get(body, "model").Str) || gjson.Get(body, "prompt_cache_options").IsObject()
}

// extended returns the JSON of a string with the block after it.
func extended(text gjson.Result, block string) string {
	return strings.TrimSuffix(text.Raw, `"`) + quoted("\n\n" + block)[1:]
}
