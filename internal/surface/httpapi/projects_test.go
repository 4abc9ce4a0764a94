package httpapi_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestProjectRoutesServeOnlyTheKeysThatMay(t *testing.T) {
	e := enginetest.NewPlain(t)
	for _, m := range []memory.Message{
		{Role: memory.RoleUser, Text: "Add the firing schedule."},
		{Role: memory.RoleAssistant, Text: "Bash: pytest -q", Outcome: "failure"},
		{Role: memory.RoleTool, Text: "KeyError: 'cone size is unknown'"},
		{Role: memory.RoleAssistant, Text: "Edit: cones.py", Outcome: "success"},
		{Role: memory.RoleAssistant, Text: "Bash: pytest -q", Outcome: "success"},
	} {
		m.User, m.Session, m.Project = "u", "s", "kiln"
		enginetest.Remember(t, e, m)
	}
	enginetest.Remember(t, e, memory.Message{User: "u", Project: "shop", Text: "Open at nine."})
	handler := httpapi.New(e, httpapi.Config{})
	bearer := func(grant memory.Grant) string { return "Bearer " + createKey(t, e, grant).Secret }
	owner, reader := bearer(memory.Grant{User: "u"}), bearer(memory.Grant{ReadOnly: true})
	neighbor, stranger := bearer(memory.Grant{User: "v"}), bearer(memory.Grant{Tenant: "other"})

	for _, c := range []struct {
		line, body, want string
		writes           bool
	}{
		{"GET /projects?user=u", ``, `"name":"kiln","messages":5`, false},
		{"GET /commands?user=u&project=kiln", ``, `"line":"pytest -q","purpose":"test"`, false},
		{"GET /fixes?user=u&project=kiln", ``, `cone size is unknown`, false},
		{"GET /handoffs?user=u&project=kiln", ``, `Add the firing schedule.`, false},
		{"POST /briefing", `{"user": "u", "project": "kiln"}`, `files changed: cones.py`, false},
		{"POST /briefing", `{"user": "u", "project": "kiln", "output": "KeyError: 'cone size is unknown'"}`, `resolved: changed cones.py`, false},
		{"POST /projects/rename", `{"user": "u", "project": "kiln", "to": "oven"}`, `"name":"oven","messages":5`, true},
		{"POST /projects/merge", `{"user": "u", "project": "oven", "to": "shop"}`, `"name":"shop","messages":6`, true},
		{"POST /projects/exclude", `{"user": "u", "project": "shop", "excluded": false}`, `"excluded":false`, true},
		{"POST /projects/forget", `{"user": "u", "project": "shop"}`, `"erased":6`, true},
	} {
		readers, strangers := http.StatusOK, http.StatusOK
		if c.writes {
			readers, strangers = http.StatusForbidden, http.StatusNotFound
		}
		for _, who := range []struct {
			name, key string
			status    int
			served    bool
		}{
			{"another user's key", neighbor, http.StatusForbidden, false},
			{"another tenant's key", stranger, strangers, false},
			{"a read-only key", reader, readers, !c.writes},
			{"the user's key", owner, http.StatusOK, true},
		} {
			got := send(handler, c.line, c.body, "Authorization", who.key)
			if got.Code != who.status || strings.Contains(got.Body.String(), c.want) != who.served {
				t.Errorf("%s with %s gives %d %s\nwant %d, and %s only if it is served", c.line, who.name, got.Code, got.Body, who.status, c.want)
			}
		}
	}
}
