package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/model/httpretry"
)

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatReply struct {
	Choices []struct {
		Message struct {
			Content content `json:"content"`
			Refusal string  `json:"refusal"`
		} `json:"message"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		Input  int `json:"prompt_tokens"`
		Output int `json:"completion_tokens"`
	} `json:"usage"`
}

// content is a reply's text, which comes as a string or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range parts {
		if part.Type == "" || strings.HasSuffix(part.Type, "text") && !strings.HasPrefix(part.Type, "reasoning") {
			*c += content(part.Text)
		}
	}
	return nil
}

const contentFilter = "content_filter"

// text returns the answer in a reply.
func (r chatReply) text() (string, error) {
	if len(r.Choices) > 0 {
		choice := r.Choices[0]
		if choice.FinishReason == contentFilter || choice.Message.Refusal != "" {
			return "", fmt.Errorf("%w: it filtered or refused its answer", ErrDeclined)
		}
		if answer := withoutThoughts(string(choice.Message.Content)); answer != "" {
			return answer, nil
		}
	}
	return "", fmt.Errorf("%w: it is empty", ErrReply)
}

// ask sends a task with input as JSON, and hands the reply's text to accept.
func ask[T any](ctx context.Context, c *Client, t task, input any, accept func(reply string) (T, error)) (result T, err error) {
	data, err := json.Marshal(input)
	if err != nil {
		return result, err
	}
	if err := c.meter.Spend(ctx); err != nil {
		return result, err
	}
	var answer string
	reply, err := c.post(ctx, attempts, t, string(data))
	if status, refused := httpretry.Refusal(err); refused && c.blamesTheInput(ctx, t, status) {
		err = fmt.Errorf("%w: %s", ErrDeclined, status.Answer())
	}
	if err == nil {
		answer, err = reply.text()
	}
	if err == nil {
		result, err = accept(answer)
	}
	if errors.Is(err, ErrReply) && len(reply.Choices) > 0 && reply.Choices[0].FinishReason == "length" {
		err = ErrCutOff
	}
	return result, errors.Join(err, c.record(ctx, reply, err))
}

// post sends no optional parameter unless it is told to, since endpoints differ in which they refuse.
func (c *Client) post(ctx context.Context, attempts int, t task, input string) (reply chatReply, err error) {
	request := map[string]any{"model": c.cfg.Model, "messages": []chatMessage{{"system", t.instructions}, {"user", input}}}
	if c.cfg.Schema && t.shape != "" {
		request["response_format"] = map[string]any{"type": "json_schema", "json_schema": map[string]any{"name": "reply", "strict": true, "schema": json.RawMessage(t.shape)}}
	}
	client := httpretry.Client{Timeout: cmp.Or(c.cfg.Timeout, defaultTimeout), Attempts: attempts, BeforeRetry: c.meter.Spend}
	err = client.PostJSON(ctx, c.endpoint, c.cfg.APIKey, request, &reply)
	return reply, err
}

func (c *Client) record(ctx context.Context, reply chatReply, failure error) error {
	return c.meter.Record(context.WithoutCancel(ctx), Usage{InputTokens: max(reply.Usage.Input, 0), OutputTokens: max(reply.Usage.Output, 0), Failure: failure})
}

// blamesTheInput tells a refusal of some text from a refusal of everything: by
// its code, or else by asking about no messages. What may pass is taken for an outage.
func (c *Client) blamesTheInput(ctx context.Context, t task, status *httpretry.StatusError) bool {
	if slices.Contains([]string{contentFilter, "content_policy_violation", "context_length_exceeded"}, status.Code) {
		return true
	}
	if status.Passing() || c.meter.Spend(ctx) != nil {
		return false
	}
	reply, err := c.post(ctx, 1, t, `{"messages":[]}`)
	return errors.Join(err, c.record(ctx, reply, err)) == nil
}

// withoutThoughts drops the reasoning that some models put before their answer.
// Its opening tag may have been in the prompt's template, and an answer may quote the closing one.
func withoutThoughts(reply string) string {
	for {
		reply = strings.TrimSpace(reply)
		_, answer, found := strings.Cut(reply, "</think>")
		if !found || json.Valid(unfenced(reply)) {
			return reply
		}
		reply = answer
	}
}

func unfenced(reply string) []byte {
	if inner, fenced := strings.CutPrefix(reply, "```"); fenced {
		reply = strings.TrimSuffix(strings.TrimPrefix(inner, "json"), "```")
	}
	return []byte(reply)
}

// decode reads a reply that must be one JSON object, in a code fence or not.
func decode(reply string, v any) error {
	if json.Unmarshal(unfenced(reply), v) != nil { // its error may quote the reply
		return fmt.Errorf("%w: it is not the JSON that was asked for; if that goes on, use a stronger model", ErrReply)
	}
	return nil
}
