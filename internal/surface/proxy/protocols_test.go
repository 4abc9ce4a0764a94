package proxy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
)

func TestEachProtocolRecallsAndStoresTurnsAndTools(t *testing.T) {
	const (
		prompt       = `{"role":"user","content":"` + question + `"}`
		chatCall     = `{"role":"assistant","content":"Let me look.","tool_calls":[{"id":"c1","type":"function","function":{"name":"probe","arguments":"{\"zone\": 2}"}}]}`
		responseCall = `{"type":"reasoning","summary":[{"text":"hm"}]},{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Let me look."}]},` +
			`{"type":"function_call","id":"fc1","call_id":"c1","name":"probe","arguments":"{\"zone\": 2}"}`
		responseText = `{"id":"r2","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Cone 6."}]}]}`
		messageCall  = `[{"type":"thinking","thinking":"hm"},{"type":"text","text":"Let me look."},{"type":"tool_use","id":"c1","name":"probe","input":{"zone":2}}]`
	)
	delta := func(d string) string { return `{"choices":[{"index":0,"delta":` + d + `}]}` }
	part := func(start string, deltas ...string) (events []string) {
		events = append(events, `{"type":"content_block_start","content_block":`+start+`}`)
		for _, d := range deltas {
			events = append(events, `{"type":"content_block_delta","delta":`+d+`}`)
		}
		return append(events, `{"type":"content_block_stop"}`)
	}
	message := func(parts ...[]string) http.HandlerFunc {
		events := []string{`{"type":"message_start"}`, `{"type":"ping"}`}
		for _, p := range parts {
			events = append(events, p...)
		}
		return streamed(append(events, `{"type":"message_stop"}`)...)
	}
	for _, c := range []struct {
		line, request, more string
		replies             map[string][2]http.HandlerFunc
	}{
		{chat, `{"messages":[{"role":"system","content":"Be brief."},%s]}`, chatCall + `,{"role":"tool","tool_call_id":"c1","content":"1222 C"}`, map[string][2]http.HandlerFunc{
			"whole": {whole(`{"choices":[{"message":` + chatCall + `}]}`), says("Cone 6.")},
			"streamed": {
				streamed(delta(`{"content":"Let me"}`), `{"choices":[{"index":1,"delta":{"content":"another choice"}}]}`, delta(`{"content":" look."}`),
					delta(`{"tool_calls":[{"index":0,"id":"c1","function":{"name":"probe","arguments":"{\"zo"}}]}`),
					delta(`{"tool_calls":[{"index":0,"function":{"arguments":"ne\": 2}"}}]}`), "[DONE]"),
				streamed(delta(`{"content":"Cone 6."}`), `{"choices":[{"index":0,"finish_reason":"stop"}]}`, `{"choices":[],"usage":{}}`),
			},
		}},
		{responses, `{"instructions":"Be brief.","input":[%s]}`, responseCall + `,{"type":"function_call_output","call_id":"c1","output":"1222 C"}`, map[string][2]http.HandlerFunc{
			"whole": {whole(`{"id":"r1","output":[` + responseCall + `]}`), whole(responseText)},
			"streamed": {
				streamed(`{"type":"response.created"}`, `{"type":"response.completed","response":{"id":"r1","output":[`+responseCall+`]}}`),
				streamed(`{"type":"response.completed","response":` + responseText + `}`),
			},
		}},
		{messages, `{"system":"Be brief.","messages":[%s]}`, `{"role":"assistant","content":` + messageCall + `},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":[{"type":"text","text":"1222 C"}]},{"type":"text","text":"<system-reminder>Hurry.</system-reminder>"}]}`,
			map[string][2]http.HandlerFunc{
				"whole": {whole(`{"content":` + messageCall + `}`), whole(`{"content":[{"type":"text","text":"Cone 6."}]}`)},
				"streamed": {
					message(part(`{"type":"thinking"}`, `{"thinking":"hm"}`), part(`{"type":"text","text":""}`, `{"text":"Let me"}`, `{"text":" look."}`),
						part(`{"type":"tool_use","id":"c1","name":"probe","input":{}}`, `{"partial_json":"{\"zo"}`, `{"partial_json":"ne\": 2}"}`)),
					message(part(`{"type":"text","text":""}`, `{"text":"Cone 6."}`)),
				},
			}},
	} {
		for name, replies := range c.replies {
			t.Run(c.line+" "+name, func(t *testing.T) {
				r := newRig(t)
				r.knows(kiln)
				var sent []string
				for i, turns := range []string{prompt, prompt + "," + c.more} {
					r.answers(replies[i])
					direct := httptest.NewRecorder()
					replies[i](direct, nil)
					if got := r.send(c.line, fmt.Sprintf(c.request, turns)); got.memory() != "added" || got.body != direct.Body.String() {
						t.Errorf("call %d gave %+v", i, got)
					}
					sent = append(sent, r.forwarded().body)
				}
				if !strings.Contains(sent[0], kiln) || sent[1] != strings.TrimSuffix(sent[0], "]}")+","+c.more+"]}" {
					t.Errorf("want the block, and the second request to extend the first:\n%s\n%s", sent[0], sent[1])
				}
				r.wantStored("user: "+kiln, "user: "+question, "assistant: Let me look.", `assistant probe: probe: {"zone":2}`, "tool: 1222 C", "assistant: Cone 6.")
				if all := r.stored(); len(all) == 6 && (all[4].ID != all[3].ID+work.OutputSuffix || all[1].Session != all[5].Session) {
					t.Errorf("the result is not its call's, or the session changed: %+v", all)
				}
			})
		}
	}
}

func TestAFailedToolIsStoredAsAFailure(t *testing.T) {
	r := newRig(t)
	r.send(messages, `{"messages":[{"role":"user","content":"Fire it."},{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"fire","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","is_error":true,"content":"door open"}]}]}`)
	r.wantStored("user: Fire it.", "assistant fire: fire", "tool failure: door open")
}

func TestResponsesThatTheProviderKeeps(t *testing.T) {
	text := func(id string) http.HandlerFunc {
		return whole(`{"id":"` + id + `","output":[{"role":"assistant","content":"Sure?"}]}`)
	}
	r := newRig(t)
	r.answers(whole(`{"id":"r1","output":[{"type":"function_call","call_id":"c","name":"fire","arguments":"{}"}]}`))
	r.send(responses, `{"input":"Fire it."}`)
	for i, input := range []string{`[{"type":"function_call_output","call_id":"c","output":"ready"}]`, `"yes"`, `"yes"`} {
		r.restart()
		r.answers(text(fmt.Sprint("r", i+2)))
		for range 2 {
			r.send(responses, fmt.Sprintf(`{"previous_response_id":"r%d","input":%s}`, i+1, input))
		}
	}
	r.wantStored("user: Fire it.", "assistant fire: fire", "tool: ready", "assistant: Sure?", "user: yes", "assistant: Sure?", "user: yes", "assistant: Sure?")
	if r.sessions() != 1 {
		t.Errorf("the chain is in %d sessions", r.sessions())
	}

	r = newRig(t)
	r.answers(text("r"))
	for range 2 {
		r.clock.Advance(1)
		r.send(responses, `{"conversation":{"id":"conv_1"},"input":"yes"}`)
	}
	r.wantStored("user: yes", "assistant: Sure?", "user: yes", "assistant: Sure?")
	if got := r.stored()[0].Session; got != "conv_1" {
		t.Errorf("the session is %q", got)
	}
}

var block = regexp.MustCompile(`<memory>.*</memory>`)

func TestOnlyTheBlockIsAdded(t *testing.T) {
	const (
		q       = `"` + question + `"`
		text    = `{"type":"text","text":` + q + `}`
		picture = `{"type":"image_url","image_url":{"url":"data:image/png;base64,iVBO+/=="}}`
		mark    = `"cache_control":{"type":"ephemeral","ttl":"1h"}`
		marked  = `{"type":"text","text":` + q + `,` + mark + `}`
		ours    = `{"type":"text","text":"BLOCK"}`
		earlier = `{"role":"system","content":"Be brief."}, {"role":"user","content":"h\u00e9"},{"role":"assistant","content":"Hello."},`
	)
	loop := strings.Repeat(`{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"t","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"c"}]},`, 10)
	r := newRig(t)
	r.knows(kiln, "Never use emojis.")
	key := r.key(memory.Grant{ReadOnly: true}).Secret
	// In each request, ⟦a|b⟧ is a as it is sent and b as it is forwarded.
	for name, c := range map[string]struct{ line, request string }{
		"unknown fields": {chat, `{ "z": 1e3, "seed": 12345678901234567890, "messages": [` + earlier + `{"role":"user","x":[],"content":"` + question + `⟦|\n\nBLOCK⟧"}], "a": null }`},
		"a picture":      {chat, `{"messages":[{"role":"user","content":[` + text + `,` + picture + `⟦|,` + ours + `⟧]}]}`},
		"no text":        {chat, `{"messages":[` + earlier + `{"role":"user","content":[` + picture + `⟦|,` + ours + `⟧]}]}`},
		"whole messages": {chat, `{"model":"gpt-5.6-mini","messages":[{"role":"user","content":` + q + `}⟦|,{"role":"system","content":"BLOCK"}⟧]}`},
		"a string input": {responses, `{"model":"gpt-5.5","input":"` + question + `⟦|\n\nBLOCK⟧"}`},
		"input in parts": {responses, `{"input":[{"role":"user","content":[{"type":"input_text","text":` + q + `}⟦|,{"type":"input_text","text":"BLOCK"}⟧]}]}`},
		"whole items":    {responses, `{"prompt_cache_options":{},"input":⟦|[{"role":"user","content":⟧` + q + `⟦|},{"role":"system","content":"BLOCK"}]⟧}`},
		"a breakpoint":   {messages, `{"messages":[{"role":"user","content":[` + marked + `⟦|,` + ours + `⟧]}]}`},
		"automatic":      {messages, `{⟦` + mark + `,|⟧"messages":[{"role":"user","content":⟦` + q + `|[` + marked + `,` + ours + `]⟧}]}`},
		"a prefill":      {messages, `{"messages":[{"role":"user","content":[` + text + `⟦|,` + ours + `⟧]},{"role":"assistant","content":"Cone"}]}`},
		"after many tools": {messages, `{"messages":[{"role":"user","content":[{"type":"text","text":"Go."⟦|,` + mark + `⟧}]},` + loop +
			`{"role":"user","content":[` + marked + `⟦|,` + ours + `⟧]}]}`},
		"no breakpoint to spare": {messages, `{"system":[` + marked + `,` + marked + `,` + marked + `],"messages":[{"role":"user","content":"Go."},` + loop +
			`{"role":"user","content":[` + marked + `⟦|,` + ours + `⟧]}]}`},
	} {
		change := regexp.MustCompile(`⟦(.*?)\|(.*?)⟧`)
		r.send(c.line, change.ReplaceAllString(c.request, "$1"), "X-Remrag-Key", key)
		if got, want := block.ReplaceAllString(r.forwarded().body, "BLOCK"), change.ReplaceAllString(c.request, "$2"); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestTheNextTurnSharesAllThatTheClientSent(t *testing.T) {
	r := newRig(t)
	r.knows(kiln, "My wheel is a Shimpo.")
	first := talk(question)
	r.send(chat, first)
	before := r.forwarded().body
	r.send(chat, talk(question, "Noted.", "Which wheel is my wheel?"))
	after, shared := r.forwarded().body, strings.TrimSuffix(first, `"}]}`)
	if !strings.HasPrefix(before, shared) || !strings.HasPrefix(after, shared) || !strings.Contains(before, kiln) ||
		!strings.Contains(gjson.Get(after, "messages.2.content").Str, "Shimpo") || strings.Count(after, "<memory>") != 1 {
		t.Errorf("forwarded:\n%s\n%s", before, after)
	}
}

func TestATurnKeepsItsBlockUntilItsMemoriesAreDropped(t *testing.T) {
	const loop = `{"messages":[{"role":"user","content":"` + question + `"},
		{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"t"}}]},{"role":"tool","tool_call_id":"c","content":"ok"}]}`
	for name, drop := range map[string]func(*rig, []string) error{
		"erased": func(r *rig, ids []string) error {
			_, err := r.engine.Forget(r.Context(), memory.Erasure{User: "ana", IDs: ids})
			return err
		},
		"switched off": func(r *rig, _ []string) error { return r.switchMemory(false) },
	} {
		r := newRig(t)
		ids := r.knows(kiln)
		if got := r.send(chat, talk(question)); got.memory() != "added" {
			t.Fatalf("got %+v", got)
		}
		r.knows("My kiln can fire at night.")
		r.send(chat, loop)
		if got := r.forwarded().body; !strings.Contains(got, kiln) || strings.Contains(got, "night") {
			t.Errorf("the block changed within its turn: %s", got)
		}
		if err := drop(r, ids); err != nil {
			t.Fatal(err)
		}
		if r.send(chat, loop); strings.Contains(r.forwarded().body, "cone 6") {
			t.Errorf("what was %s is still sent", name)
		}
	}
}

func (r *rig) switchMemory(on bool) error {
	_, err := r.engine.SwitchMemory(r.Context(), memory.Switch{User: "ana", On: &on})
	return err
}
