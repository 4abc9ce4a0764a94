package llm

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/llm/llmtest"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
	"github.com/rem-rag/remrag/memory"
)

var said = []memory.Message{
	{Role: memory.RoleUser, Text: "Third night shift on the ward this week."},
	{Role: memory.RoleUser, Text: "The hives need feeding again."},
}

func gateFacts(reply string, messages []memory.Message) ([]reader.Finding, int, error) {
	found, rejected, err := gateFindings(reply, unasked(messages), []memory.Attribute{"hobby"}, nil)
	return slices.Concat(found...), rejected, err
}

func TestFactGate(t *testing.T) {
	const good = `{"source": 2, "quote": "hives need feeding", "text": "The user\nkeeps bees.", "attribute": "hobby", "value": "hives", "about": "User", "custom": true}`
	facts, rejected, err := gateFacts("```json\n"+`{"facts": [`+good+`,`+good+`,
		{"source": 2, "quote": "need feeding", "text": "Invents a value and an attribute.", "attribute": "step", "value": "bees"},
		{"source": 1, "quote": "hives need feeding", "text": "Cites the wrong source."},
		{"source": 1, "quote": "I am a nurse", "text": "Invents its quotation."},
		{"source": 2, "quote": "hives need feeding", "text": "Feeds them after a night shift on the ward."},
		{"source": 1, "quote": "the", "text": "Quotes next to nothing."},
		{"source": 3, "quote": "night shift", "text": "Cites no source."},
		{"source": "one", "quote": "night shift", "text": "Has the wrong type."},
		{"source": 1, "quote": "night shift", "text": "Invents a rule.", "rule": "supreme"},
		{"source": 1, "quote": "night shift", "text": "Would hide a fact.", "change": "forget"},
		{"source": 1, "quote": "night shift", "text": "Invents a person.", "about": "Ilse"},
		{"source": 1, "quote": "night shift", "text": " "}]}`+"\n```", said)
	want := []reader.Finding{
		{Quote: "hives need feeding", Text: "The user keeps bees.", Attribute: "hobby", Value: "hives"},
		{Quote: "need feeding", Text: "Invents a value and an attribute.", Attribute: memory.AttributeOther},
	}
	if diff := cmp.Diff(want, facts); diff != "" || rejected != 10 || err != nil {
		t.Errorf("%d rejected, %v\n%s", rejected, err, diff)
	}
	for _, broken := range []string{`{"facts": [`, `No facts here.`, `{}`, `[]`, `null`, `{"facts": "none"}`, `{"facts": []} and more`} {
		if _, _, err := gateFacts(broken, said); !errors.Is(err, ErrReply) {
			t.Errorf("%s gives %v", broken, err)
		}
	}
	if facts, _, err := gateFacts(`{"facts": []}`, said); facts != nil || err != nil {
		t.Errorf("an empty list gives %v, %v", facts, err)
	}
}

func unasked(messages []memory.Message) []Said {
	return each.Map(messages, func(m memory.Message) Said { return Said{Message: m} })
}

func TestVerdictGate(t *testing.T) {
	for verdict, want := range map[string]memory.MarkKind{
		`"pair": 1, "quote": "night shift", "verdict": "replaced"`: memory.MarkInferredReplaced,
		`"pair": 1, "quote": "night shift", "verdict": "both"`:     memory.MarkInferredKept,
		`"pair": 1, "quote": "day shift", "verdict": "replaced"`:   memory.MarkInferredUnsure,
		`"pair": 9, "quote": "night shift", "verdict": "replaced"`: memory.MarkInferredUnsure,
		`"pair": 1, "quote": "night shift", "verdict": "yes"`:      memory.MarkInferredUnsure,
	} {
		if got, err := gateVerdicts(`{"verdicts": [{`+verdict+`}]}`, said); err != nil || !slices.Equal(got, []memory.MarkKind{want, memory.MarkInferredUnsure}) {
			t.Errorf("%s gives %v, %v", verdict, got, err)
		}
	}
}

func TestASchemaIsSentOnlyOnRequest(t *testing.T) {
	for _, schema := range []bool{false, true} {
		server := llmtest.New(t, func(r llmtest.Request) (int, string) {
			if inOrder := regexp.MustCompile(`"json_schema".*"quote".*"text".*"crop"`); inOrder.MatchString(r.Format) != schema || !schema && r.Format != "" {
				t.Errorf("the format is %s", r.Format)
			}
			return http.StatusOK, `{"facts": []}`
		})
		accounts := Accounts{DB: sqltest.Open(t), Config: Config{URL: server.URL, Model: "m", Schema: schema}, Now: time.Now}
		client, _ := New(accounts.Config, accounts)
		if _, _, err := client.Read(t.Context(), unasked(said), []memory.CustomAttribute{{Name: "crop", Means: "what they grow"}}); err != nil {
			t.Error(err)
		}
	}
}

func TestSummaryGate(t *testing.T) {
	for reply, passes := range map[string]bool{
		`{"title": "Bees", "summary": "They are hungry.", "quotes": [{"source": 2, "quote": "need feeding"}]}`:                                     true,
		`{"title": "Bees", "summary": "They are hungry.", "quotes": [{"source": 2, "quote": "need feeding"}, {"source": 2, "quote": "are dead"}]}`: false,
		`{"title": "Bees", "summary": "They are hungry.", "quotes": []}`:                                                                           false,
		`{"title": "", "summary": "They are hungry.", "quotes": [{"source": 2, "quote": "need feeding"}]}`:                                         false,
	} {
		if _, err := gateSummary(reply, said); (err == nil) != passes {
			t.Errorf("%s gives %v", reply, err)
		}
	}
}

func FuzzGates(f *testing.F) {
	f.Add(`{"facts": [{"source": 2, "quote": "hives need", "text": "x", "rule": "diet"}]}`)
	f.Add(`{"title": "a", "summary": "b", "quotes": [{"source": 1, "quote": "night shift"}]}`)
	f.Fuzz(func(t *testing.T, reply string) {
		summary, _ := gateSummary(reply, said)
		found, _, _ := gateFindings(reply, unasked(said), nil, nil)
		for i, facts := range found {
			for _, fact := range facts {
				summary.Quotes = append(summary.Quotes, Quote{i, fact.Quote})
			}
		}
		for _, q := range summary.Quotes {
			if q.Text == "" || !strings.Contains(said[q.Message].Text, q.Text) {
				t.Errorf("%q passed", q.Text)
			}
		}
	})
}

func TestConfig(t *testing.T) {
	if c, err := New(Config{APIKey: "stray"}, nil); c != nil || err != nil {
		t.Errorf("a key alone gives %v, %v", c, err)
	}
	for field, cfg := range map[string]Config{
		"llm-url: it is blank": {Model: "m"},
		"llm-url: the base":    {Model: "m", URL: "localhost"},
		"llm-model":            {URL: "http://localhost/v1"},
		"llm-max-calls":        {Model: "m", URL: "http://localhost/v1", MaxCalls: -1},
	} {
		if _, err := New(cfg, nil); err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%+v gives %v, want %s", cfg, err, field)
		}
	}
}

func totals(t *testing.T, a Accounts) (u memory.LLMUsage) {
	t.Helper()
	err := a.DB.Read(context.Background(), func(tx *sqldb.Tx) (err error) {
		u, err = a.Totals(tx)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestTheCapCountsEveryAttempt(t *testing.T) {
	server := llmtest.New(t, func(llmtest.Request) (int, string) { return http.StatusTooManyRequests, "" })
	now := time.Date(2025, 3, 1, 23, 0, 0, 0, time.UTC)
	accounts := Accounts{DB: sqltest.Open(t), Config: Config{URL: server.URL, Model: "m", MaxCalls: 20}, Now: func() time.Time { return now }}
	var callers sync.WaitGroup
	for range 15 {
		callers.Go(func() {
			client, _ := New(accounts.Config, accounts)
			if _, _, err := client.Read(t.Context(), unasked(said), nil); !errors.Is(err, ErrCap) {
				t.Errorf("got %v", err)
			}
		})
	}
	callers.Wait()
	if u := totals(t, accounts); server.Requests.Load() != 20 || u.CallsToday != 20 || !strings.Contains(u.Failure, "429") {
		t.Errorf("%d requests; %+v", server.Requests.Load(), u)
	}
	now = now.Add(2 * time.Hour)
	if err := accounts.Spend(t.Context()); err != nil {
		t.Errorf("the next day: %v", err)
	}
}

func TestShapesOfReply(t *testing.T) {
	const facts = `{\"facts\": [{\"source\": 2, \"quote\": \"need feeding\", \"text\": \"Writes </think>.\"}]}`
	for choice, want := range map[string]error{
		`"message": {"content": "` + facts + `"}`:                              nil,
		`"message": {"content": "{hm} a </think> tag</think>\n` + facts + `"}`: nil,
		`"message": {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "` + facts[:1] + `"}, {"type": "text", "text": "` + facts[1:] + `"}]}`: nil,
		`"message": {"content": "hm</think>"}`:                          ErrReply,
		`"message": {"content": null}`:                                  ErrReply,
		`"message": {"content": null, "refusal": "No."}`:                ErrDeclined,
		`"message": {"content": ""}, "finish_reason": "content_filter"`: ErrDeclined,
	} {
		var reply chatReply
		if err := json.Unmarshal([]byte(`{"choices": [{`+choice+`}]}`), &reply); err != nil {
			t.Fatal(err)
		}
		answer, err := reply.text()
		if got, _, _ := gateFacts(answer, said); !errors.Is(err, want) || want == nil && len(got) != 1 {
			t.Errorf("%s gives %q, %v", choice, answer, err)
		}
	}
}

func TestUsageIsRecordedAndErrorsQuoteNothing(t *testing.T) {
	reply := "<think>hm</think>" + `{"facts": []}`
	server := llmtest.New(t, func(r llmtest.Request) (int, string) {
		if r.Key != "Bearer k" {
			t.Errorf("the key is %q", r.Key)
		}
		return http.StatusOK, reply
	})
	accounts := Accounts{DB: sqltest.Open(t), Config: Config{URL: server.URL + "/chat/completions", Model: "m", APIKey: "k"}, Now: time.Now}
	client, _ := New(accounts.Config, accounts)
	if _, _, err := client.Read(t.Context(), unasked(said), nil); err != nil {
		t.Fatal(err)
	}
	reply = `{"facts": hives`
	if _, _, err := client.Read(t.Context(), unasked(said), nil); !errors.Is(err, ErrReply) || strings.Contains(err.Error(), "hives") {
		t.Errorf("broken JSON gives %v", err)
	}
	if u := totals(t, accounts); u.Calls != 2 || u.Failures != 1 || u.InputTokens != 2*llmtest.InputTokens || u.OutputTokens != 2*llmtest.OutputTokens {
		t.Errorf("%+v", u)
	}
}
