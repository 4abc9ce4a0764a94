package retrieval

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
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
	entries  []*entry // by slot; nil where one was removed
	rows     []row    // by slot
	free     []int32
	slots    map[memory.Key]int32
	vocab    vocabulary
	postings [][]posting // by term, in no particular order
	threads  map[threadName]*thread
	speakers map[string]*speaker
	// summaries has what a summary's Doc lacks, for those loaded from the record.
	summaries map[memory.Key]semantic.Summary

	lastThread  int32
	freeThreads []int32
	totalTerms  int
	heapBytes   int
}

// An entry is a stored Doc with what was learned from its text.
type entry struct {
	Doc
	traits traits
	slot   int32
	thread *thread                  // nil for a summary
	turn   int                      // its place in thread.turns
	told   atomic.Pointer[[]period] // see toldOf
}

// A row is the little of an entry that is read for every posting.
type row struct {
	time   int64 // Unix seconds
	terms  int32
	thread int32
}

// noThread is the thread of a summary.
const noThread = 0

// A posting is a slot in its high 24 bits and a term's count in the low 8.
type posting uint32

const maxCount = 0xff

func (p posting) slot() int32    { return int32(p >> 8) }
func (p posting) count() float32 { return float32(p & maxCount) }

// A thread is the turns of one session, oldest first. Messages without a
// session share one for each day.
type thread struct {
	name  threadName
	id    int32
	turns []*entry
}

type threadName struct {
	project, session string
	day              int64
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{
		slots:     map[memory.Key]int32{},
		vocab:     vocabulary{words: map[string]word{}, terms: map[string]termID{}},
		threads:   map[threadName]*thread{},
		speakers:  map[string]*speaker{},
		summaries: map[memory.Key]semantic.Summary{},
	}
}

// Len returns the number of memories.
func (x *Index) Len() int { return len(x.slots) }

// Doc returns the memory with this key.
func (x *Index) Doc(key memory.Key) (Doc, bool) {
	if e := x.entry(key); e != nil {
		return e.Doc, true
	}
	return Doc{}, false
}

func (x *Index) entry(key memory.Key) *entry {
	if slot, ok := x.slots[key]; ok {
		return x.entries[slot]
	}
	return nil
}

// Bytes estimates the memory that the index holds.
func (x *Index) Bytes() int {
	const perWord, perTerm, perThread = 48, 72, 160
	return x.heapBytes + perWord*len(x.vocab.words) + perTerm*len(x.postings) + perThread*len(x.threads)
}

func (e *entry) bytes() int {
	const overhead, perTerm, perSource, perMetadata = 96, 4, 48, 128
	return int(unsafe.Sizeof(*e)) + overhead + len(e.Text) + len(e.Gist) + len(e.ID) + len(e.Ref) + len(e.Session) +
		perTerm*int(e.traits.terms) + perSource*len(e.Sources) + perMetadata*len(e.Metadata)
}

// Put adds memories, replacing any with the same keys. The order in which
// memories are put has no effect on any result.
func (x *Index) Put(docs ...Doc) {
	last := make(map[memory.Key]int, len(docs))
	var replaced []memory.Key
	for i := range docs {
		last[docs[i].Key] = i
		if x.entry(docs[i].Key) != nil {
			replaced = append(replaced, docs[i].Key)
		}
	}
	x.Remove(replaced...)

	entries := make([]*entry, 0, len(last))
	for i := range docs {
		if last[docs[i].Key] == i {
			entries = append(entries, &entry{Doc: docs[i]})
		}
	}
	unsorted := map[*thread]bool{}
	x.vocab.analyze(entries, func(e *entry, terms []termID) {
		x.place(e, unsorted)
		x.post(e.slot, terms)
	})
	for t := range unsorted {
		slices.SortFunc(t.turns, compareTurns)
		t.renumber()
	}
}

// place gives e a slot and appends it to its thread, which it adds to unsorted
// if e is not the newest there.
func (x *Index) place(e *entry, unsorted map[*thread]bool) {
	e.Layer = cmp.Or(e.Layer, memory.LayerEpisodic)
	if n := len(x.free); n > 0 {
		e.slot, x.free = x.free[n-1], x.free[:n-1]
	} else {
		e.slot = int32(len(x.entries))
		x.entries, x.rows = append(x.entries, nil), append(x.rows, row{})
	}
	x.entries[e.slot], x.slots[e.Key] = e, e.slot
	x.rows[e.slot] = row{time: e.Time.Unix(), terms: e.traits.terms}
	x.account(e, +1)
	if e.isSummary() {
		return
	}
	t := x.threadOf(e)
	if n := len(t.turns); n > 0 && compareTurns(t.turns[n-1], e) > 0 {
		unsorted[t] = true
	}
	e.thread, e.turn, x.rows[e.slot].thread = t, len(t.turns), t.id
	t.turns = append(t.turns, e)
}

func (x *Index) threadOf(e *entry) *thread {
	name := threadName{project: e.Project, session: e.Session}
	if e.Session == "" {
		name.day = e.Time.Unix() / secondsPerDay
	}
	t := x.threads[name]
	if t == nil {
		t = &thread{name: name}
		if n := len(x.freeThreads); n > 0 {
			t.id, x.freeThreads = x.freeThreads[n-1], x.freeThreads[:n-1]
		} else {
			x.lastThread++
			t.id = x.lastThread
		}
		x.threads[name] = t
	}
	return t
}

// account adds e to the totals, or takes it out if sign is -1.
func (x *Index) account(e *entry, sign int) {
	x.totalTerms += sign * int(e.traits.terms)
	x.heapBytes += sign * e.bytes()
	if e.Speaker == "" {
		return
	}
	s := x.speakers[e.Speaker]
	if s == nil {
		s = &speaker{words: text.Words(e.Speaker)}
		x.speakers[e.Speaker] = s
	}
	if s.messages += sign; s.messages == 0 {
		delete(x.speakers, e.Speaker)
	}
}

func (x *Index) post(slot int32, terms []termID) {
	if missing := len(x.vocab.terms) - len(x.postings); missing > 0 {
		x.postings = append(x.postings, make([][]posting, missing)...)
	}
	for _, term := range terms {
		list := x.postings[term]
		if n := len(list); n == 0 || list[n-1].slot() != slot {
			x.postings[term] = append(list, posting(slot)<<8|1)
		} else if list[n-1]&maxCount < maxCount {
			list[n-1]++
		}
	}
}

// Remove drops memories. Unknown keys are ignored.
func (x *Index) Remove(keys ...memory.Key) {
	terms, threads := map[termID]bool{}, map[*thread]bool{}
	for _, key := range keys {
		e := x.entry(key)
		if e == nil {
			continue
		}
		x.vocab.eachTerm(e.Text+" "+e.Gist, func(term termID) { terms[term] = true })
		if e.thread != nil {
			threads[e.thread] = true
		}
		x.account(e, -1)
		delete(x.slots, key)
		x.entries[e.slot], x.rows[e.slot] = nil, row{}
		x.free = append(x.free, e.slot)
	}
	for term := range terms {
		x.postings[term] = slices.DeleteFunc(x.postings[term], func(p posting) bool { return x.entries[p.slot()] == nil })
	}
	for t := range threads {
		t.turns = slices.DeleteFunc(t.turns, func(e *entry) bool { return x.entries[e.slot] == nil })
		if t.renumber(); len(t.turns) == 0 {
			delete(x.threads, t.name)
			x.freeThreads = append(x.freeThreads, t.id)
		}
	}
}

func (t *thread) renumber() {
	for i, e := range t.turns {
		e.turn = i
	}
}

// compareTurns orders messages as they were said. Only their arrival can order
// those of one instant.
func compareTurns(a, b *entry) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Key, b.Key))
}

// newerFirst breaks a tie between scores.
func newerFirst(a, b *entry) int {
	if c := b.Time.Compare(a.Time); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(a.Text, b.Text), cmp.Compare(b.Key, a.Key))
}

// neighbour returns the turn offset places from e in its session, or nil.
// Messages without a session are separate notes, and have no neighbours.
func (e *entry) neighbour(offset int) *entry {
	if e.thread == nil || e.Session == "" {
		return nil
	}
	if i := e.turn + offset; i >= 0 && i < len(e.thread.turns) {
		return e.thread.turns[i]
	}
	return nil
}

func (x *Index) frequency(stem string) int {
	if term, known := x.vocab.terms[stem]; known && int(term) < len(x.postings) {
		return len(x.postings[term])
	}
	return 0
}

// Frequencies returns how many memories hold each term, by its stem.
func (x *Index) Frequencies() map[string]int {
	frequencies := make(map[string]int, len(x.vocab.terms))
	for stem, term := range x.vocab.terms {
		if int(term) < len(x.postings) {
			frequencies[stem] = len(x.postings[term])
		}
	}
	return frequencies
}
