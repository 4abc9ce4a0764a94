package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
)

// BenchmarkFirstByte reports, as added/query, the median time that the proxy adds before a
// stream's first byte, over the median time of POST /query. All that was said is encoded between calls.
func BenchmarkFirstByte(b *testing.B) {
	things := strings.Fields("kiln wheel glaze garden bicycle piano boat oven camera tent")
	for _, turns := range []int{0, 20, 200} {
		b.Run(fmt.Sprint("history=", turns), func(b *testing.B) {
			r := newRig(b, func(r *rig) { r.store.Embedder, r.store.Reader = embedtest.Local(b), "auto" })
			var notes, history []string
			for i := range 200 {
				notes = append(notes, fmt.Sprintf("I spent %d euros on my %s in week %d.", 7*i, things[i%len(things)], i))
			}
			r.knows(notes...)
			for i := range turns {
				history = append(history, fmt.Sprint(i, strings.Repeat(" Here is more on that.", 1+i%2*20)))
			}
			r.answers(streamed(`{"choices":[{"delta":{"content":"Noted."}}]}`, "[DONE]"))
			firstByte := func(url, body string) time.Duration {
				start := time.Now()
				reply, err := http.Post(url, "application/json", strings.NewReader(body))
				if err != nil {
					b.Fatal(err)
				}
				defer reply.Body.Close()
				_, err = io.ReadFull(reply.Body, make([]byte, 1))
				took := time.Since(start)
				if state := reply.Header.Get("X-Remrag-Memory"); err != nil || reply.StatusCode != http.StatusOK || state != "" && state != "added" {
					b.Fatalf("%s gave %d, memory %q, %v", url, reply.StatusCode, state, err)
				}
				_, _ = io.Copy(io.Discard, reply.Body)
				return took
			}
			var queries, added []time.Duration
			for i := 0; b.Loop(); i++ {
				// Each has its own words and follows a write, so that neither gains by a cache.
				ask := func(week int) string {
					return fmt.Sprintf("What did I spend on my %s in week %d?", things[i%len(things)], week)
				}
				r.knows(ask(3 * i))
				queries = append(queries, firstByte(r.server.URL+"/query", `{"user":"ana","text":"`+ask(3*i+1)+`"}`))
				r.knows(ask(3 * i))
				body := `{"user":"ana",` + talk(append(history, ask(3*i+2))...)[1:]
				direct := firstByte(r.provider.URL, body)
				added = append(added, firstByte(r.server.URL+"/proxy/v1/chat/completions", body)-direct)
				r.proxy.Close()
				if err := r.engine.Flush(b.Context()); err != nil {
					b.Fatal(err)
				}
				r.forwarded()
			}
			slices.Sort(queries)
			slices.Sort(added)
			b.ReportMetric(float64(added[len(added)/2])/float64(queries[len(queries)/2]), "added/query")
			b.ReportMetric(queries[len(queries)/2].Seconds()*1000, "query-ms")
		})
	}
}
