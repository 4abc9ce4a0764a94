package mem0_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/surface/mem0"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

type client struct {
	t       testing.TB
	engine  *engine.Engine
	handler http.Handler
	key     string
}

func newClient(t testing.TB) client {
	e := enginetest.New(t)
	api := httpapi.New(e, httpapi.Config{})
	api.Mount(mem0.Prefix, mem0.Handler(nil))
	return client{t: t, engine: e, handler: api}
}

func (c client) as(grant memory.Grant) client {
	key, err := c.engine.CreateKey(c.t.Context(), grant)
	if err != nil {
		c.t.Fatal(err)
	}
	c.key = key.Secret
	return c
}

// send takes a route such as "GET /v1/ping/".
func (c client) send(route, body string) (int, string) {
	method, path, _ := strings.Cut(route, " ")
	r, w := httptest.NewRequest(method, "http://localhost/mem0"+path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Token "+c.key)
	c.handler.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func (c client) want(status int, part, route, body string) {
	c.t.Helper()
	if got, reply := c.send(route, body); got != status || !strings.Contains(reply, part) {
		c.t.Errorf("%s %.200s = %d %.400s; want %d with %q", route, body, got, reply, status, part)
	}
}

type record struct {
	ID, Memory, Event string
	Outdated, Rule    bool
	Score             float64
}

type reply struct {
	Count   int
	Next    string
	Results []record
}

func (c client) ok(route, body string) (r reply) {
	c.t.Helper()
	status, text := c.send(route, body)
	if err := json.Unmarshal([]byte(text), &r); err != nil || status != http.StatusOK {
		c.t.Fatalf("%s %.200s = %d %s", route, body, status, text)
	}
	return r
}

const (
	add    = "POST /v3/memories/add/"
	search = "POST /v3/memories/search/"
	list   = "POST /v3/memories/"
)

func (c client) add(text, options string) string {
	c.t.Helper()
	return c.ok(add, fmt.Sprintf(`{"messages": [{"role": "user", "content": %q}], %s}`, text, options)).Results[0].ID
}

// initials returns the first letter of each memory, in alphabetical order.
func (r reply) initials() string {
	var letters []byte
	for _, m := range r.Results {
		letters = append(letters, m.Memory[0])
	}
	slices.Sort(letters)
	return string(letters)
}

func (c client) all() string {
	c.t.Helper()
	return c.ok(list, `{"filters": {"OR": [{"user_id": "*"}, {"agent_id": "*"}, {"run_id": "*"}]}}`).initials()
}

func (c client) seed() (ids []string) {
	return []string{
		c.add("Apples from the market.", `"user_id": "ana", "timestamp": "2025-01-10T18:00:00Z", "metadata": {"topic": "food", "rank": 2, "id": 9007199254740993}`),
		c.add("Boots from the market.", `"user_id": "ana", "agent_id": "shopper", "run_id": "r1", "timestamp": 1740830400, "metadata": {"topic": "Gear", "rank": 10.5, "labels": ["a", "b"], "at": {"town": "Oslo"}}`),
		c.add("Candles from the market.", `"user_id": 7, "agent_id": "shopper", "app_id": "web", "metadata": {"done": true}`),
		c.add("Dates from the market.", `"agent_id": "shopper"`),
		c.add("Eggs from the market.", `"filters": {"run_id": "r1"}`),
	}
}

func TestFiltersSelectTheSameInListAndSearch(t *testing.T) {
	c := newClient(t)
	ids := c.seed()
	ana := func(condition string) string { return `{"AND": [{"user_id": "ana"}, ` + condition + `]}` }
	for filter, want := range map[string]string{
		`{"user_id": "ana"}`:                                            "AB",
		`{"user_id": 7}`:                                                "C",
		`{"user_id": "nobody"}`:                                         "",
		`{"user_id": "*"}`:                                              "ABC",
		`{"user_id": {"in": ["ana", "7", "7"]}}`:                        "ABC",
		`{"user_id": {"in": []}}`:                                       "",
		`{"user_id": {"eq": "ana", "ne": "ana"}}`:                       "",
		`{"agent_id": "shopper"}`:                                       "BCD",
		`{"agent_id": "shopper", "user_id": null}`:                      "D",
		`{"run_id": "r1"}`:                                              "BE",
		`{"app_id": "*"}`:                                               "C",
		`{"OR": [{"user_id": "ana"}, {"run_id": "r1"}]}`:                "ABE",
		`{"OR": [{"user_id": "7"}, {"user_id": "ana", "run_id": "*"}]}`: "BC",
		ana(`{"user_id": "7"}`):                                         "",
		ana(`{"agent_id": "*"}`):                                        "B",
		ana(`{"agent_id": {"ne": "shopper"}}`):                          "A",
		ana(`{"NOT": {"run_id": "r1"}}`):                                "A",
		ana(`{"NOT": [{"run_id": "r1"}, {"keywords": "apples"}]}`):      "",
		ana(`{"metadata": {"topic": "food"}}`):                          "A",
		ana(`{"metadata": {"topic": {"icontains": "gea"}}}`):            "B",
		ana(`{"metadata": {"topic": {"contains": "gea"}}}`):             "",
		ana(`{"metadata": {"topic": {"nin": ["food"]}}}`):               "B",
		ana(`{"metadata": {"rank": 2.0}}`):                              "A",
		ana(`{"metadata": {"rank": {"gt": 2, "lte": 10.5}}}`):           "B",
		ana(`{"metadata": {"rank": {"gt": "1"}}}`):                      "",
		ana(`{"metadata": {"id": 9007199254740992}}`):                   "",
		ana(`{"metadata": {"labels": {"contains": "b"}}}`):              "B",
		ana(`{"metadata": {"labels": {"in": ["b", "c"]}}}`):             "B",
		ana(`{"metadata": {"labels": ["a", "b"]}}`):                     "B",
		ana(`{"metadata": {"at": {"town": "Oslo"}}}`):                   "B",
		ana(`{"metadata.at.town": "*"}`):                                "B",
		`{"user_id": "*", "metadata": {"done": true}}`:                  "C",
		ana(`{"created_at": {"gte": "2025-02-01"}}`):                    "B",
		ana(`{"created_at": {"lte": "2025-01-10"}}`):                    "A",
		ana(`{"created_at": "2025-01-10"}`):                             "A",
		ana(`{"created_at": {"lt": "2025-01-10T19:00:00+01:00"}}`):      "",
		ana(`{"updated_at": {"gt": 1740830399}}`):                       "B",
		ana(fmt.Sprintf(`{"memory_ids": [%q, %q]}`, ids[1], ids[2])):    "B",
	} {
		listed := c.ok(list, `{"filters": `+filter+`}`).initials()
		found := c.ok(search, `{"query": "market", "filters": `+filter+`}`).initials()
		if listed != want || found != want {
			t.Errorf("%s lists %q and finds %q, want %q", filter, listed, found, want)
		}
	}
}

func TestRefusalsNameTheCauseAndChangeNothing(t *testing.T) {
	c := newClient(t)
	id := c.seed()[0]
	one := "/v1/memories/" + id + "/"
	for _, r := range []struct {
		route, body string
		status      int
		part        string
	}{
		{add, `{"messages": "x"}`, 400, "user_id: it is missing"},
		{add, `{"messages": "x", "user_id": "*"}`, 400, "cannot be an id"},
		{add, `{"messages": "x", "user_id": {}}`, 400, "user_id: want a string"},
		{add, `{"messages": "x", "user_id": "a", "filters": {"user_id": "b"}}`, 400, "differs"},
		{add, `{"user_id": "a"}`, 400, "messages: want a list"},
		{add, `{"messages": [{"role": "system", "content": "x"}], "user_id": "a"}`, 400, "none has text"},
		{add, `{"messages": [{"content": "x"}, {"role": "robot", "content": "x"}], "user_id": "a"}`, 400, "messages[1].role"},
		{add, `{"messages": [{"content": 7}], "user_id": "a"}`, 400, "messages: want a list"},
		{add, `{"messages": "x", "user_id": "a", "timestamp": 1740830400000}`, 400, "not milliseconds"},
		{add, `{"messages": "x", "user_id": "a", "expiration_date": "soon"}`, 400, "expiration_date: want a day"},
		{add, `{"messages": "x", "user_id": "a", "enable_graph": true}`, 400, "enable_graph: unknown field"},
		{add, `{"messages":`, 400, "broken JSON"},
		{search, `{"query": "x"}`, 400, "whose memories"},
		{search, `{"filters": {"user_id": "ana"}}`, 400, "query: it is blank"},
		{search, `{"query": "x", "top_k": 0, "filters": {"user_id": "ana"}}`, 400, "top_k"},
		{list, `{"filters": {"user_id": ""}}`, 400, "filters.user_id: want an id"},
		{list, `{"filters": {"user_id": null}}`, 400, "whose memories"},
		{list, `{"filters": {"NOT": [{"user_id": "ana"}]}}`, 400, "whose memories"},
		{list, `{"filters": {"OR": [{"user_id": "ana"}, {"keywords": "x"}]}}`, 400, "whose memories"},
		{list, `{"filters": {"user_id": "ana", "topic": "food"}}`, 400, "filters.topic: unknown field"},
		{list, `{"filters": {"user_id": "ana", "created_at": {">=": "2025-01-01"}}}`, 400, "is unknown; use one of eq"},
		{list, `{"filters": {"user_id": "ana", "metadata": {"rank": {"$gte": 1}}}}`, 400, "is unknown; use one of eq"},
		{list, `{"filters": {"user_id": "ana", "created_at": {"gte": "May"}}}`, 400, "cannot read"},
		{list, `{"filters": {"user_id": "ana"}, "categories": ["food"]}`, 400, "categories: not supported"},
		{list, `{"filters": ` + strings.Repeat(`{"AND": `, 50) + `{"user_id": "a"}` + strings.Repeat("}", 51), 400, "nested"},
		{list + "?page=0", `{"filters": {"user_id": "ana"}}`, 400, "page: it is 0"},
		{"PUT " + one, `{"text": " "}`, 400, "text: it is blank"},
		{"PUT " + one, `{"text": "Z", "timestamp": 1}`, 400, "timestamp: not supported"},
		{"DELETE " + one + "?delete_linked=true", "", 400, "delete_linked: not supported"},
		{"DELETE /v1/memories/", "", 400, "whose memories"},
		{"DELETE /v1/memories/?user_id=&agent_id=shopper", "", 400, "want an id"},
		{"DELETE /v1/memories/?user_id=ana&topic=food", "", 400, "topic: unknown field"},
		{"DELETE /v1/memories/?user_id=ana&filters=%7B'a", "", 400, "filters: it is not an object"},
		{"DELETE /v2/entities/team/x/", "", 400, "type:"},
		{"PUT /v1/batch/", `{"memories": [{"memory_id": "` + id + `", "text": "Z"}, {"memory_id": "gone", "text": "Z"}]}`, 404, "memories[1].memory_id"},
		{"DELETE /v1/batch/", `{"memories": [{"memory_id": "` + id + `"}, {"memory_id": "gone"}]}`, 404, "memories[1].memory_id"},
		{"POST /v1/feedback/", `{"memory_id": "` + id + `", "feedback": null}`, 400, "not supported"},
		{"POST /v1/exports/", `{}`, 400, "exports: not supported"},
		{"POST /v2/memories/search/", `{}`, 404, "not supported"},
	} {
		c.want(r.status, r.part, r.route, r.body)
	}
	if got := c.all(); got != "ABCDE" {
		t.Errorf("the memories are now %q", got)
	}
}

func TestDeletingTakesOnlyWhatIsNamed(t *testing.T) {
	for route, left := range map[string]string{
		"/v1/memories/?user_id=ana":           "CDE",
		"/v1/memories/?user_id=ana&run_id=r1": "ACDE",
		"/v1/memories/?agent_id=shopper":      "AE",
		"/v1/memories/?user_id=*":             "DE",
		"/v1/memories/?filters=" + url.QueryEscape(`{'user_id': '*', "metadata": {'done': True}}`): "ABDE",
		"/v2/entities/run/r1/":   "ACD",
		"/v2/entities/user/7":    "ABDE",
		"/v2/entities/user/%2A/": "ABCDE",
	} {
		c := newClient(t)
		c.seed()
		if c.ok("DELETE "+route, ""); c.all() != left {
			t.Errorf("DELETE %s leaves %q, want %q", route, c.all(), left)
		}
	}
}

func TestKeysBoundEveryRoute(t *testing.T) {
	open := newClient(t)
	owner := open.as(memory.Grant{Tenant: "one"})
	id := owner.seed()[0]
	one, batch := "/v1/memories/"+id+"/", `{"memories": [{"memory_id": "`+id+`", "text": "Z"}]}`
	writes := map[string]string{
		"PUT " + one: `{"text": "Z"}`, "DELETE " + one: "", "PUT /v1/batch/": batch, "DELETE /v1/batch/": batch,
		"POST /v1/feedback/": `{"memory_id": "` + id + `", "feedback": "NEGATIVE"}`,
	}
	open.want(401, "Authorization", "GET /v1/ping/", "")

	reader := open.as(memory.Grant{Tenant: "one", ReadOnly: true})
	writes[add], writes["DELETE /v1/memories/?user_id=ana"] = `{"messages": "Z", "user_id": "ana"}`, ""
	for route, body := range writes {
		reader.want(403, "read-only", route, body)
	}
	delete(writes, add)
	delete(writes, "DELETE /v1/memories/?user_id=ana")

	bound := open.as(memory.Grant{Tenant: "one", User: "bo"})
	writes["GET "+one], writes["GET "+one+"history/"] = "", ""
	for _, stranger := range []client{open.as(memory.Grant{Tenant: "two"}), bound} {
		for route, body := range writes {
			stranger.want(404, "there is no memory", route, body)
		}
		stranger.want(200, `"count":0`, "GET /v1/entities/", "")
		stranger.want(200, `"results":[]`, search, `{"query": "market", "filters": {"agent_id": "shopper"}}`)
		stranger.want(200, "deleted 0", "DELETE /v1/memories/?user_id=*", "")
	}
	bound.want(403, "bound to", list, `{"filters": {"user_id": "ana"}}`)
	bound.want(403, "bound to", "DELETE /v2/entities/user/ana/", "")
	bound.want(200, `"user_id":"bo"`, add, `{"messages": "Figs.", "agent_id": "shopper"}`)
	if got := owner.all(); got != "ABCDEF" {
		t.Errorf("the memories are now %q", got)
	}
}

func TestPagesShowEachMemoryOnceWhileMoreArrive(t *testing.T) {
	c := newClient(t)
	for i := range 23 {
		c.add(fmt.Sprintf("Note %d.", i), `"user_id": "ana", "timestamp": 1740830400`)
	}
	seen := map[string]int{}
	for route := list + "?page_size=10"; route != "POST "; {
		page := c.ok(route, `{"filters": {"user_id": "ana"}}`)
		for _, m := range page.Results {
			seen[m.Memory]++
		}
		c.add(fmt.Sprintf("Late %d.", len(seen)), `"user_id": "ana"`)
		route = "POST " + strings.TrimPrefix(page.Next, "http://localhost/mem0")
	}
	for i := range 23 {
		if n := seen[fmt.Sprintf("Note %d.", i)]; n != 1 {
			t.Errorf("note %d was listed %d times", i, n)
		}
	}
}

func TestAResentConversationIsStoredOnce(t *testing.T) {
	c := newClient(t)
	events := func(turns, options string) (events string) {
		for _, m := range c.ok(add, `{"user_id": "ana", "messages": [{"role": "system", "content": "Be kind."}, `+turns+`]`+options+`}`).Results {
			events += m.Event[:1]
		}
		return events
	}
	first, second := `{"content": "A"}, {"role": "assistant", "content": [{"type": "text", "text": "B"}]}`, `{"content": "C"}`
	got := []string{
		events(first, ""), events(first+", "+second, ""), events(second, ""),
		events(second, `, "infer": false`), events(second, `, "metadata": {"n": 1}`), events(first, ""),
	}
	if want := []string{"AA", "NNA", "N", "A", "A", "AA"}; !slices.Equal(got, want) {
		t.Errorf("the events are %q, want %q", got, want)
	}
}

func TestSleepLosesNoMatch(t *testing.T) {
	c := newClient(t)
	agents := []string{"cook", "coach", "clerk"}
	for _, agent := range agents {
		for _, text := range []string{"The green tea is on the top shelf.", "ok thanks"} {
			c.add(text, `"user_id": "ana", "infer": false, "timestamp": "2020-01-01", "metadata": {"by": "`+agent+`"}`)
		}
	}
	if _, err := c.engine.Consolidate(t.Context(), memory.SleepRequest{User: "ana"}); err != nil {
		t.Fatal(err)
	}
	if stats, err := c.engine.Stats(t.Context(), memory.Scope{}); err != nil || stats.Archived == 0 {
		t.Fatalf("nothing faded: %+v, %v", stats, err)
	}
	for _, agent := range agents {
		filters := `"filters": {"user_id": "ana", "metadata": {"by": "` + agent + `"}}`
		c.want(200, `"memory":"The green tea is on the top shelf."`, search, `{"query": "green tea", `+filters+`}`)
		if got := c.ok(list, `{`+filters+`}`).initials(); got != "To" {
			t.Errorf("%s lists %q", agent, got)
		}
	}
}

func TestRepliesShowWhatWasStored(t *testing.T) {
	c := newClient(t)
	status, reply := c.send(add, `{"user_id": "ana", "messages": "Staging is at postgres://app:hunter2secret@db/app"}`)
	if status != http.StatusOK || strings.Contains(reply, "hunter2") || !strings.Contains(reply, `"redacted"`) {
		t.Errorf("got %d %s", status, reply)
	}
}

func FuzzFilters(f *testing.F) {
	f.Add(`{"AND": [{"user_id": "ana"}, {"NOT": {"metadata": {"rank": {"in": [[], {}], "ne": {}}}}}]}`)
	f.Add(`{'user_id': 'it\'s', "created_at": {'gte': 1e999}, 'metadata': {'a': None}}`)
	c := newClient(f)
	c.seed()
	f.Fuzz(func(t *testing.T, filter string) {
		for route, body := range map[string]string{list: `{"filters": ` + filter + `}`, "DELETE /v1/memories/?user_id=none&filters=" + url.QueryEscape(filter): ""} {
			if status, reply := c.send(route, body); status >= http.StatusInternalServerError {
				t.Errorf("%s = %d %s", route, status, reply)
			}
		}
	})
}

// BenchmarkSearch compares a search of one user's 10,000 memories with and without a further filter.
func BenchmarkSearch(b *testing.B) {
	c := newClient(b)
	messages := make([]memory.Message, 10_000)
	for i := range messages {
		messages[i] = memory.Message{User: "ana", Text: fmt.Sprintf("Crate %d went to dock %d.", i, i%97), Metadata: map[string]any{"bay": i % 10}}
	}
	enginetest.Remember(b, c.engine, messages...)
	for _, run := range [][2]string{{"user", ""}, {"metadata", `, "metadata": {"bay": 3}`}} {
		b.Run(run[0], func(b *testing.B) {
			for b.Loop() {
				c.ok(search, `{"query": "dock 41", "filters": {"user_id": "ana"`+run[1]+`}}`)
			}
		})
	}
}
