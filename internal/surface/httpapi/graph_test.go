package httpapi_test

import (
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
)

func TestGraphSearchAndPrivacyRoutes(t *testing.T) {
	handler := httpapi.New(enginetest.New(t), httpapi.Config{})
	for _, c := range []struct {
		line, body string
		status     int
		want       string
	}{
		{"POST /search", `{"user": "a/b"}`, 200, `{"groups":[],"total":0,"degraded":[]}`},
		{"GET /graph?user=a/b", ``, 200, `{"nodes":[],"edges":[],"truncated":false}`},
		{"POST /ingest", `{"user": "a/b", "id": "m", "text": "Ilse lives in Ghent. DB_PASSWORD=hunter2"}`, 200, `"redacted":{"password":1}`},
		{"GET /messages/m?user=a/b", ``, 200, `"events":[{"intent":"states","actor":"Ilse"`},
		{"GET /graph?user=a/b&entity=Ghent&depth=1", ``, 200, `"from":"ilse","type":"home","to":"ghent"`},
		{"GET /graph?user=a/b&depth=4", ``, 400, `"field":"depth"`},
		{"POST /search", `{"user": "a/b", "edge": "lives in", "from": "2020-01-01"}`, 200, `"sources":["m"]`},
		{"GET /stats", ``, 200, `"warrants":{"`},
		{"PUT /users/a%2Fb/memory", `{}`, 400, `"field":"on"`},
		{"PUT /users/a%2Fb/memory", `{"on": false}`, 200, `{"user":"a/b","on":false}`},
		{"GET /users/a%2Fb/memory", ``, 200, `"on":false`},
		{"POST /ingest", `{"user": "a/b", "text": "I keep bees."}`, 200, `"added":0,"duplicates":0,"skipped":1`},
	} {
		if got := send(handler, c.line, c.body); got.Code != c.status || !strings.Contains(got.Body.String(), c.want) {
			t.Errorf("%s gives %d %s\nwant %d with %s", c.line, got.Code, got.Body, c.status, c.want)
		}
	}
}
