package retrieval

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// A Doc is a memory as the index holds it: a message, or a summary of messages.
// Text is its active text. A message that has faded altogether is still put,
// with no text, so that its original can be dated and attributed when opened.
type Doc struct {
	memory.Episode
	// Layer is episodic unless set. A summary is semantic.
	Layer memory.Layer
	// Gist is words of its faded text. They are matched, but never quoted.
	Gist string
	// Sources and SourceKeys are the callers' ids and the keys of the messages
	// that a summary stands for.
	Sources    []string
	SourceKeys []memory.Key
}

func (d *Doc) isSummary() bool { return d.Layer == memory.LayerSemantic }

// byPerson reports whether d is a person's own words, or a note about them.
func (d *Doc) byPerson() bool { return d.Role == "" || d.Role == memory.RoleUser || d.Origin != "" }

// An Index holds one user's memories. Any number of goroutines may read it, but
// none while Put or Remove runs.
type Index struct {
	table table.Table[row]
	tally
}

// A tally is what is known of all memories together. It follows from their rows.
type tally struct {
	threads     map[uint64]*thread  // by row.thread
	speakers    map[uint64]*speaker // by row.speaker
	lastThread  int32
	freeThreads []int32
	totalTerms  int
}

// A thread is the turns of one session, oldest first. Messages without a
// session share one for each day.
type thread struct {
	id    int32
	turns []turn
}

type turn struct {
	at  int64 // Unix microseconds
	key memory.Key
}

func turnAt(p place) turn { return turn{p.Time(), p.Key()} }

// compare orders messages as they were said. Only their arrival can order those of one instant.
func (a turn) compare(b turn) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key)) }

// NewIndex returns an empty index.
func NewIndex() *Index {
	x := new(Index)
	x.recount()
	return x
}

// Len returns the number of memories.
func (x *Index) Len() int { return x.table.Len() }

// Doc returns the memory with this key.
func (x *Index) Doc(key memory.Key) (Doc, bool) {
	if p, found := x.table.Find(key); found {
		return entryAt(p).Doc, true
	}
	return Doc{}, false
}

// Bytes estimates the memory that the index holds.
func (x *Index) Bytes() int {
	const perTurn, perThread = 24, 80
	return x.table.Bytes() + perTurn*x.Len() + perThread*len(x.threads)
}

// Put adds memories, replacing any with the same keys. The order in which
// memories are put has no effect on any result.
func (x *Index) Put(docs ...Doc) {
	var records []table.Record[row]
	seen := make(map[memory.Key]bool, len(docs))
	for _, doc := range slices.Backward(docs) {
		if !seen[doc.Key] {
			records, seen[doc.Key] = append(records, (&entry{Doc: doc}).record()), true
		}
	}
	x.put(nil, records)
}

// Remove drops memories. Unknown keys are ignored.
func (x *Index) Remove(keys ...memory.Key) { x.put(keys, nil) }

func (x *Index) put(dropped []memory.Key, records []table.Record[row]) {
	gone, come := x.table.Put(dropped, records)
	x.uncount(gone)
	x.count(slices.Values(come))
}

// recount makes the tally anew.
func (x *Index) recount() {
	x.tally = tally{threads: map[uint64]*thread{}, speakers: map[uint64]*speaker{}}
	x.count(x.table.All())
}

func (x *tally) count(places iter.Seq[place]) {
	unsorted := map[*thread]bool{}
	for p := range places {
		r := p.Row()
		x.totalTerms += int(r.terms)
		if r.speaker != 0 {
			if x.speakers[r.speaker] == nil {
				name := strings.Clone(entryAt(p).Speaker)
				x.speakers[r.speaker] = &speaker{name: name, words: text.Words(name)}
			}
			x.speakers[r.speaker].messages++
		}
		if r.thread == noThread {
			continue
		}
		t := x.threads[r.thread]
		if t == nil {
			t = x.newThread()
			x.threads[r.thread] = t
		} else if t.turns[len(t.turns)-1].compare(turnAt(p)) > 0 {
			unsorted[t] = true
		}
		t.turns = append(t.turns, turnAt(p))
	}
	for t := range unsorted {
		slices.SortFunc(t.turns, turn.compare)
	}
}

func (x *tally) newThread() *thread {
	if n := len(x.freeThreads); n > 0 {
		id := x.freeThreads[n-1]
		x.freeThreads = x.freeThreads[:n-1]
		return &thread{id: id}
	}
	x.lastThread++
	return &thread{id: x.lastThread}
}

func (x *tally) uncount(places []place) {
	keys, threads := map[memory.Key]bool{}, map[uint64]bool{}
	for _, p := range places {
		r := p.Row()
		x.totalTerms -= int(r.terms)
		if s := x.speakers[r.speaker]; s != nil {
			if s.messages--; s.messages == 0 {
				delete(x.speakers, r.speaker)
			}
		}
		if r.thread != noThread {
			keys[p.Key()], threads[r.thread] = true, true
		}
	}
	for name := range threads {
		t := x.threads[name]
		if t.turns = slices.DeleteFunc(t.turns, func(t turn) bool { return keys[t.key] }); len(t.turns) == 0 {
			delete(x.threads, name)
			x.freeThreads = append(x.freeThreads, t.id)
		}
	}
}

// frequency returns how many memories hold a term.
func (x *Index) frequency(stem string) int { return x.table.Count(stem, math.MaxInt) }

// Frequencies returns how many memories hold each term, by its stem.
func (x *Index) Frequencies() map[string]int {
	frequencies := map[string]int{}
	for stem, postings := range x.table.Terms("") {
		if n := postings.Len(); n > 0 {
			frequencies[string(stem)] += n
		}
	}
	return frequencies
}
