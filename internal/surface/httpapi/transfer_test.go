package httpapi_test

import (
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/surface/httpapi"
)

func TestImportAndExport(t *testing.T) {
	_, handler := seeded(t, httpapi.Config{})
	exported := send(handler, "GET /export?user=u", "")
	if exported.Header().Get("Content-Type") != "application/x-ndjson" {
		t.Errorf("got the headers %v", exported.Header())
	}
	for _, c := range []struct {
		line, body string
		status     int
		want       string
	}{
		{"POST /import?user=v", exported.Body.String(), 200, `"formats":["messages"],"added":1`},
		{"GET /export?user=v", "", 200, `{"user":"v","text":"My kiln fires at cone 6.","id":"a/b+c %"`},
		{"POST /import?user=w&zone=%2B02:00&date_order=dmy", "date,text\n01/02/2024,hi", 200, `"added":1`},
		{"GET /export?user=w", "", 200, `"time":"2024-02-01T00:00:00+02:00"`},
		{"POST /import", `{"user": "x", "text": "a"}` + "\n" + `{"user": "x", "text": " "}`, 400, `line 2: text: it is blank; give one","field":"text"`},
		{"GET /stats?user=x", "", 200, `"messages":0`},
		{"POST /import", `{"user": "u", "id": "a/b+c %", "text": "other"}`, 409, `line 1: id:`},
		{"GET /export", "", 400, `"field":"user"`},
	} {
		got := send(handler, c.line, c.body)
		if isProblem := got.Header().Get("Content-Type") == "application/problem+json"; got.Code != c.status || isProblem != (c.status != 200) || !strings.Contains(got.Body.String(), c.want) {
			t.Errorf("%s: got %d %v %s\nwant %d with %s", c.line, got.Code, got.Header(), got.Body, c.status, c.want)
		}
	}
}
