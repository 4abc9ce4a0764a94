package retrieval

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/memory"
)

func TestAnyHistoryOfPutsAndRemovalsGivesTheSameResults(t *testing.T) {
	for seed := range uint64(4) {
		babble := newBabbler(seed)
		docs, decoys := babble.docs(600), babble.docs(700)
		clean, churned := NewIndex(), NewIndex()
		clean.Put(docs...)

		churned.Put(decoys...)
		for _, d := range decoys[550:] {
			churned.Remove(d.Key, 9999)
		}
		shuffled := slices.Clone(docs)
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		for batch := range slices.Chunk(shuffled, 1+int(seed)*90) {
			churned.Put(batch...)
		}

		for range 20 {
			r := babble.request(docs)
			r.Query.Explain = true
			want, got := recall(t, clean, r), recall(t, churned, r)
			want.Trace.Timings, got.Trace.Timings = nil, nil
			if diff := cmp.Diff(want, got); diff != "" || want.Prompt == "" {
				t.Fatalf("seed %d, %q: %s", seed, r.Query.Text, diff)
			}
		}
	}
}

func TestPutReplacesAndRemoveForgets(t *testing.T) {
	docs := docsOf(notes("I keep bees.", "I keep goats.")...)
	docs[1].Key = docs[0].Key
	x := NewIndex()
	x.Put(docs...)
	wantSources(t, recall(t, x, ask("bees")))
	wantSources(t, recall(t, x, ask("goats")), "m2")
	if d, ok := x.Doc(1); !ok || d.Text != "I keep goats." || d.Layer != memory.LayerEpisodic || x.Len() != 1 {
		t.Errorf("Doc = %+v, %v among %d", d, ok, x.Len())
	}
	before := x.Bytes()
	x.Remove(1)
	wantSources(t, recall(t, x, ask("goats")))
	if _, ok := x.Doc(1); ok || x.Bytes() >= before {
		t.Errorf("after Remove: found %v, %d bytes from %d", ok, x.Bytes(), before)
	}
}

func TestConcurrentQueriesAgree(t *testing.T) {
	babble := newBabbler(1)
	docs := babble.docs(300)
	x := NewIndex()
	x.Put(docs...)
	var wg sync.WaitGroup
	for range 8 {
		r := babble.request(docs)
		want := recall(t, x, r).Prompt
		wg.Go(func() {
			for range 10 {
				if got, err := x.Recall(t.Context(), r); err != nil || got.Prompt != want {
					t.Errorf("%q: another block, %v", r.Query.Text, err)
				}
			}
		})
	}
	wg.Wait()
}

// Stores keep these records in files. If this fails, raise mind.Format, and note the new pair here.
func TestTheRecordsAreThoseOfTheFormat(t *testing.T) {
	const format, checksum = 2, 0x3961ca65
	e := entry{Doc: Doc{Gist: "faded words"}}
	e.Time, e.Session = time.Date(2025, 3, 3, 9, 0, 0, 0, time.UTC), "s"
	e.Text = `I don't think Ana's café in São Paulo was running C++, .NET or AT&T v1.2 on_call e-mails last Tuesday, 3 March. ` +
		`Would you prefer the two children's favourite 東京タワー, 서울, Москва or https://example.com/a?b=1 tomorrow?`
	r := e.record()
	if sum := crc32.ChecksumIEEE(fmt.Append(nil, r.Row, r.Terms, e.traits, e.told, len(r.Body))); mind.Format != format || sum != checksum {
		t.Errorf("format %d has the checksum %#x", mind.Format, sum)
	}
}
