package mem0_test

import (
	"slices"
	"testing"

	"github.com/rem-rag/remrag/internal/each"
)

const ofAna = `"filters": {"user_id": "ana"}`

func (c client) wantTexts(route, body string, want ...string) []record {
	c.t.Helper()
	results := c.ok(route, body).Results
	if got := each.Map(results, func(r record) string { return r.Memory }); !slices.Equal(got, want) {
		c.t.Errorf("%s %s = %q, want %q", route, body, got, want)
	}
	return results
}

func TestSearchGivesWhatHoldsThenRulesThenTheOutdated(t *testing.T) {
	const old, present, rule, question = "My rent is 840.", "My rent is 890.", "I am allergic to peanuts.", "What is my rent?"
	c := newClient(t)
	c.add(old, `"user_id": "ana", "timestamp": "2025-03-01"`)
	c.add(present, `"user_id": "ana", "timestamp": "2025-06-01"`)
	c.add(rule, `"user_id": "ana", "run_id": "r1"`)
	c.add(question, `"user_id": "ana"`)
	query := `{"query": "Hello. ` + question + `", ` + ofAna
	got := c.wantTexts(search, query+`}`, present, rule, "[outdated] "+old)
	if len(got) != 3 || !got[1].Rule || !got[2].Outdated || got[0].Score < got[1].Score || got[1].Score < got[2].Score || got[2].Score == 0 {
		t.Errorf("got %+v", got)
	}
	c.wantTexts(search, query+`, "latest_only": true}`, present, rule)
	c.wantTexts(search, query+`, "top_k": 2}`, present, rule)
	c.wantTexts(search, query+`, "top_k": 1}`, present)
	c.wantTexts(search, `{"query": "zeppelin", "threshold": 0.9, `+ofAna+`}`, rule)
	c.wantTexts(search, `{"query": "zeppelin", "filters": {"user_id": "ana", "run_id": null}}`)
	c.wantTexts(list, `{`+ofAna+`, "latest_only": true}`, present, rule)

	c.add("I keep bees.", `"user_id": "bo"`)
	c.wantTexts(search, `{"query": "bees", "filters": {"user_id": "*"}}`, "I keep bees.")
}

func TestOnlyWhatTellsSomethingIsListed(t *testing.T) {
	c := newClient(t)
	turns := `"messages": [{"content": "Hi there, how are you?"}, {"role": "assistant", "content": "Well. Where do you live?"}, {"content": "Porto"},
		{"content": "The green tea is on the top shelf."}, {"content": "Write me a haiku."}, {"content": "Always answer in French."}, {"content": "Thanks!"}]`
	added := c.ok(add, `{"user_id": "ana", "run_id": "r", "metadata": {"a": 1}, `+turns+`}`).Results
	c.wantTexts(list, `{`+ofAna+`}`, "Porto", "The green tea is on the top shelf.", "Always answer in French.")
	c.want(200, `"metadata":{"a":1}`, "GET /v1/memories/"+added[6].ID, "")
	c.want(200, "deleted 7", "DELETE /v1/memories/?run_id=r", "")

	c.ok(add, `{"user_id": "ana", "infer": false, `+turns+`}`)
	if got := c.ok(list, `{`+ofAna+`}`).Count; got != 7 {
		t.Errorf("with infer off, %d are listed", got)
	}
}

func TestAPictureCostsNoText(t *testing.T) {
	c := newClient(t)
	picture := `{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}`
	c.want(200, `"results":[],"warnings":["only text is stored`, add, `{"user_id": "ana", "messages": [{"content": `+picture+`}]}`)
	c.want(200, "tool calls: 2", add, `{"user_id": "ana", "messages": [{"content": `+picture+`}, null, {"content": [`+picture+`, {"type": "text", "text": "I keep bees."}]}]}`)
	c.wantTexts(list, `{`+ofAna+`}`, "I keep bees.")
}

func TestAMemoryIsHiddenAfterItsLastDay(t *testing.T) {
	const gone, kept = "Apples from the market.", "Boots from the market."
	c := newClient(t)
	one := "/v1/memories/" + c.add(gone, `"user_id": "ana", "expiration_date": "2020-01-31", "metadata": {"a": 1}`) + "/"
	c.add(kept, `"user_id": "ana", "expiration_date": "2999-01-31"`)
	c.wantTexts(list, `{`+ofAna+`}`, kept)
	c.wantTexts(search, `{"query": "market apples", "top_k": 1, `+ofAna+`}`, kept)
	c.wantTexts(list, `{"show_expired": true, `+ofAna+`}`, gone, kept)
	c.want(200, `"expiration_date":"2020-01-31"`, "PUT "+one, `{"metadata": {"a": 2}}`)
	c.want(200, `"metadata":{"a":2}`, "PUT "+one, `{"expiration_date": null}`)
	c.wantTexts(list, `{`+ofAna+`}`, gone, kept)
}

func TestEveryRouteTakesTheNameOfItsClient(t *testing.T) {
	c := newClient(t)
	one := "/v1/memories/" + c.seed()[0] + "/"
	c.ok("PUT "+one, `{"text": "Z", "source": "CLI"}`)
	for _, route := range []string{"GET " + one + "?", "DELETE " + one + "?", "DELETE /v1/memories/?user_id=ana&", "DELETE /v2/entities/run/r1/?"} {
		c.ok(route+"source=CLI", "")
	}
	if got := c.all(); got != "CD" {
		t.Errorf("the memories are now %q", got)
	}
}
