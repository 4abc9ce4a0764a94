package retrieval

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/memory"
)

// A babbler makes up conversations whose words are as unevenly frequent as real ones.
type babbler struct {
	*rand.Rand
	zipf *rand.Zipf
}

func newBabbler(seed uint64) babbler {
	r := rand.New(rand.NewPCG(seed, 0))
	return babbler{r, rand.NewZipf(r, 1.15, 8, 30_000)}
}

func (b babbler) sentence(words int) string {
	var s strings.Builder
	s.WriteString("I")
	for range words {
		s.WriteByte(' ')
		if b.IntN(2) == 0 {
			s.WriteString([]string{"the", "my", "to", "and", "was", "with", "you", "of"}[b.IntN(8)])
			continue
		}
		for n := b.zipf.Uint64() + 70; n > 0; n /= 70 {
			s.WriteString(string("bdfgklmnprstvz"[n%14]) + string("aeiou"[n%70/14]))
		}
	}
	return s.String() + string("...?"[b.IntN(4)])
}

func (b babbler) docs(n int) []Doc {
	messages := make([]memory.Message, n)
	for i := range messages {
		messages[i] = memory.Message{
			Text:    b.sentence(4) + " " + b.sentence(14) + " " + b.sentence(8),
			Session: fmt.Sprint("s", i/20), Speaker: []string{"Ana", "Ben"}[i%2],
			Time: epoch.Add(time.Duration(i/20)*6*time.Hour + time.Duration(i%20)*time.Minute),
		}
	}
	return docsOf(messages...)
}

func (b babbler) request(docs []Doc) Request {
	r := ask("What did Ana " + b.sentence(8))
	for i := range SimilarPassages {
		d := docs[b.IntN(len(docs))]
		r.Similar = append(r.Similar, memory.Match{Key: d.Key, Span: memory.Span{End: len(d.Text)}, Score: 0.2 + 2/float32(5+i)})
	}
	return r
}

func eachSize(b *testing.B, run func(*testing.B, []Doc)) {
	for _, n := range []int{600, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { run(b, newBabbler(1).docs(n)) })
	}
}

func BenchmarkRecall(b *testing.B) {
	eachSize(b, func(b *testing.B, docs []Doc) {
		x, babble := NewIndex(), newBabbler(2)
		x.Put(docs...)
		requests := make([]Request, 64)
		for i := range requests {
			requests[i] = babble.request(docs)
		}
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			recall(b, x, requests[i%len(requests)])
		}
	})
}

// BenchmarkLoad also reports the heap that an index adds to its texts, and its
// own estimate of all that it holds.
func BenchmarkLoad(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	eachSize(b, func(b *testing.B, docs []Doc) {
		var x *Index
		before := heap()
		for b.Loop() {
			x = NewIndex()
			x.Put(docs...)
		}
		b.ReportMetric((heap()-before)/float64(len(docs)), "heap-B/message")
		b.ReportMetric(float64(x.Bytes())/float64(len(docs)), "estimated-B/message")
		runtime.KeepAlive(docs)
	})
}

func BenchmarkPutOne(b *testing.B) {
	eachSize(b, func(b *testing.B, docs []Doc) {
		x := NewIndex()
		x.Put(docs...)
		for i := 0; b.Loop(); i++ {
			d := docs[i%len(docs)]
			d.Key, d.Time, d.Session = memory.Key(len(docs)+1+i), now.Add(time.Duration(i)*time.Second), fmt.Sprint("new", i/20)
			x.Put(d)
		}
	})
}
