package dashboard_test

import (
	"encoding/json"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestStoredTextStaysText(t *testing.T) {
	s := newSite(t, enginetest.Config(t))
	charts := 0
	for _, page := range s.fill(markup) {
		r := s.get(page).has(http.StatusOK).lacks("<img src=x", `</script>"`, "ZgotmplZ", "since been replaced")
		if policy := r.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", page, policy)
		}
		for _, match := range regexp.MustCompile(`data-chart="([^"]*)"`).FindAllStringSubmatch(r.body, -1) {
			var chart struct{ Option json.RawMessage }
			if err := json.Unmarshal([]byte(html.UnescapeString(match[1])), &chart); err != nil || strings.Contains(string(chart.Option), "__f__") {
				t.Errorf("%s has stored text in a chart's option, or no JSON: %v", page, err)
			}
			charts++
		}
	}
	if charts < 10 {
		t.Errorf("found %d charts", charts)
	}
}

func TestEveryPageHelpsWhenEmpty(t *testing.T) {
	s := newSite(t, enginetest.Config(t))
	pages := []string{"", "project", "overview", "decay", "ask", "memories", "facts", "procedures", "graph", "topics", "sleep"}
	for _, page := range pages {
		s.get(page).has(http.StatusOK, "Nothing is remembered yet", "remrag ingest")
		s.get(page+"?user=nobody").has(http.StatusOK, "empty")
	}
	s.send(ok(http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/dashboard", nil))(t)).has(http.StatusOK, "<h1>Profile")
	s.post("ask", "user", "nobody", "text", "Anything?").has(http.StatusOK, "this user has no memories")
}

func TestOtherLanguagesAreAdvisedOn(t *testing.T) {
	s := newSite(t, enginetest.Config(t))
	for _, text := range []string{"Я живу в Твери.", "У меня две собаки.", "Спасибо за помощь!"} {
		enginetest.Remember(t, s.engine, memory.Message{User: "ira", Text: text})
	}
	for _, page := range []string{"?user=ira", "overview?user=ira"} {
		s.get(page).has(http.StatusOK, "3 of the last 3 messages are not in English", "multilingual")
	}
}

func TestBadInputIsExplained(t *testing.T) {
	s := newSite(t, enginetest.Config(t))
	enginetest.Remember(t, s.engine, memory.Message{User: "ana", ID: "m", Text: "I live in Porto."})
	for page, want := range map[string]string{
		"memories?from=May":               "The first date is not a date",
		"memories?cursor=!":               "The place in the list",
		"memories?show=tool&text=x":       "A search covers every role",
		"memories?show=archived&entity=x": "The archive is searched",
		"graph?depth=deep":                "The depth",
		"graph?depth=9":                   "The depth",
		"decay?show=best":                 "is unknown; use",
		"facts?kind=odd":                  "odd",
		"message":                         "The id is blank",
		"?user=%zz":                       "go back and send it again",
	} {
		s.get(page).has(http.StatusBadRequest, want)
	}
	for _, page := range []string{"nowhere", "forget?id=x", "project?project=x", "message?id=x", "fact?id=x", "ask?id=x", "sleep?id=x", "topics?id=x", "?store=demo", "assets/none.js"} {
		s.get(page).has(http.StatusNotFound)
	}
	s.post("ask", "user", "ana", "text", "kept in the form", "max_chars", "many").has(http.StatusBadRequest, "The budget is not", "kept in the form")
	s.post("forget", "id", "m").has(http.StatusBadRequest, "The user is blank")
	s.post("message", "user", "ana", "id", "m", "action", "burn").has(http.StatusBadRequest, "is unknown; use")
	s.post("message", "user", "ana", "id", "m", "action", "correct", "text", strings.Repeat("x", 5<<20)).has(http.StatusRequestEntityTooLarge)
	s.get("forget?user=ana&id=m&action=forget").has(http.StatusOK, "Nothing is erased yet")
	s.post("forget", "user", "ana", "id", "m").has(http.StatusOK, "nothing was erased")
	s.get("message?user=ana&id=m").has(http.StatusOK, "I live in Porto.")
	s.get("?done=Call+this+number").has(http.StatusOK).lacks("Call this number")
}

func TestChangingMemories(t *testing.T) {
	s := newSite(t, enginetest.Config(t))
	long := time.Date(2022, time.May, 1, 0, 0, 0, 0, time.UTC)
	enginetest.Remember(t, s.engine,
		memory.Message{User: "ana", ID: "home", Text: "I live in Porto.", Time: long},
		memory.Message{User: "ana", ID: "chat", Text: "Sure, happy to help!", Role: memory.RoleAssistant, Time: long})
	act := func(page, id, action string, more ...string) reply {
		t.Helper()
		return s.post(page, append(more, "user", "ana", "id", id, "action", action)...).has(http.StatusOK)
	}
	archived := func(want int) {
		t.Helper()
		if got := ok(s.engine.Stats(t.Context(), memory.Scope{}))(t).Archived; got != want {
			t.Fatalf("%d messages are archived, want %d", got, want)
		}
	}

	act("sleep", "", "preview").has(http.StatusOK, "nothing was changed", "happy to help")
	archived(0)
	act("sleep", "", "sleep").has(http.StatusOK, "The sleep is over", "happy to help")
	archived(1)
	act("sleep", "", "undo").has(http.StatusOK, "undone")
	archived(0)
	act("sleep", "", "sleep")
	s.get("memories?show=archived").has(http.StatusOK, "happy to help").lacks("Porto")
	s.get("memories?text=happy").has(http.StatusOK, "happy to help")
	act("message", "chat", "restore").lacks(`value="restore"`)
	archived(0)
	act("message", "chat", "pin").has(http.StatusOK, `value="unpin"`)
	act("message", "chat", "unpin").has(http.StatusOK, `value="pin"`)
	act("message", "chat", "correct", "text", "Two\r\nlines").has(http.StatusOK, "Two\nlines", "Wordings")
	s.forget("chat", "memories").has(http.StatusOK, "Forgotten", "Porto").lacks("lines")

	s.get("overview?user=ana").has(http.StatusOK, "home: Porto (2022-05-01)")
	old := ok(s.engine.Facts(t.Context(), memory.FactQuery{User: "ana"}))(t).Items[0].ID
	id := act("fact", old, "correct", "text", "I live in Oslo.").has(http.StatusOK, "Porto", "replaced", "Oslo").at.Query().Get("id")
	s.post("ask", "user", "ana", "text", "Where do I live?").has(http.StatusOK, "Oslo", "[outdated", "Candidates from keywords", "Timings", "Past questions (1)")
	act("fact", id, "pin").has(http.StatusOK, `value="unpin"`)
	act("fact", id, "retract").has(http.StatusOK, `value="restore"`)
	act("fact", id, "restore").has(http.StatusOK, `value="retract"`)
	s.forget(id, "facts").lacks("Oslo")
}

func TestAskWorksWithoutTraces(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.MaxTraces = -1
	s := newSite(t, cfg)
	enginetest.Remember(t, s.engine, memory.Message{User: "ana", Text: "I live in Porto."})
	s.post("ask", "user", "ana", "text", "Where do I live?").has(http.StatusOK, "Porto", "No trace was kept")
}

func TestKeysLimitWhatIsSeenAndChanged(t *testing.T) {
	s := newSite(t, enginetest.Config(t))
	pages := s.fill("ana")
	enginetest.Remember(t, s.engine, memory.Message{User: "ben", ID: "m", Text: "I live in Bergen."})
	reader, ben, stranger := s.as(memory.Grant{ReadOnly: true}), s.as(memory.Grant{User: "ben"}), s.as(memory.Grant{Tenant: "other"})

	s.get("demo/live").has(http.StatusUnauthorized)
	s.post("message", "user", "ben", "id", "m", "action", "pin").has(http.StatusUnauthorized, "Sign in").lacks("Bergen")
	for _, page := range pages {
		if strings.HasPrefix(page, "forget") {
			reader.get(page).has(http.StatusForbidden, "read-only")
			continue
		}
		reader.get(page).has(http.StatusOK, "read-only").lacks("/forget", `value="add"`, `value="preview"`, `value="correct"`, `value="undo"`, `value="start"`)
		s.get(page).has(http.StatusUnauthorized, "Sign in").lacks("peanuts", "Ghent", "user=ben")
		stranger.get(page).lacks("peanuts", "Ghent", "user=ben")
		if !strings.HasPrefix(page, "demo") {
			ben.get(page).has(http.StatusForbidden).lacks("peanuts", "Ghent", ">ana</a>")
		}
	}
	ben.get("memories").has(http.StatusOK, "Bergen")
	for _, form := range [][2]string{
		{"message", "correct"}, {"message", "pin"}, {"message", "restore"}, {"", "add"}, {"fact", "retract"},
		{"forget", "forget"}, {"sleep", "sleep"}, {"sleep", "undo"}, {"demo", "start"}, {"demo", "discard"},
	} {
		reader.post(form[0], "user", "ben", "id", "m", "text", "x", "action", form[1]).has(http.StatusForbidden, "read-only")
	}

	crossSite := ben.form("message", "user", "ben", "id", "m", "action", "correct", "text", "x")
	crossSite.Header.Set("Sec-Fetch-Site", "cross-site")
	ben.send(crossSite).has(http.StatusForbidden)
	ben.get("memories").has(http.StatusOK, "Bergen")
}
