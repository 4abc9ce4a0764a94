package retrieval

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A place is a memory in the index, not yet read.
type place = table.Ref[row]

// A row is the little of a memory that is read for every posting.
type row struct {
	time            int64  // Unix seconds
	thread, speaker uint64 // hashes of their names, or 0
	terms           int32
	cues            cues
	byPerson        bool
	// tells is set if its text names dates, and acts if it is an action.
	tells, acts bool
}

// noThread is the thread of a summary.
const noThread = 0

// An entry is a stored Doc with what was learned from its text.
type entry struct {
	Doc
	traits traits
	told   []period // the dates in its active text, if a person said it
	// These are a summary's.
	quotes   []semantic.Quote
	inferred bool

	// The rest is set by the search that has read it.
	search *search
	place  place
	slot   int32
	thread *thread // nil for a summary
	turn   int     // its place in thread.turns
}

// record analyses e's text, and returns e as the index stores it.
func (e *entry) record() table.Record[row] {
	e.Layer = cmp.Or(e.Layer, memory.LayerEpisodic)
	terms := make([]string, 0, len(e.Text)/8)
	note := func(w *word) { terms = append(terms, w.stem) }
	e.traits = traitsOf(e.Text, note)
	eachTerm(e.Gist, note)
	e.traits.terms = int32(len(terms))
	var language text.Language
	if e.Role != memory.RoleTool {
		language = text.LanguageOf(e.Text)
	}
	if language.Foreign() {
		terms = append(terms, language.Term())
		for _, native := range text.NativeStems(e.Text, language) {
			terms = append(terms, native)
		}
	}
	if e.byPerson() && (e.traits.cues&(cueTime|cueNumber) != 0 || language != text.English) {
		e.told = periodsToldIn(e.Text, e.Time)
	}
	r := row{time: e.Time.Unix(), terms: e.traits.terms, cues: e.traits.cues, byPerson: e.byPerson(), tells: len(e.told) > 0, acts: e.Action != ""}
	if e.Speaker != "" {
		r.speaker = table.Hash(e.Speaker)
	}
	switch {
	case e.isSummary():
	case e.Session == "":
		r.thread = table.Hash(e.Project, "", strconv.FormatInt(r.time/secondsPerDay, 10))
	default:
		r.thread = table.Hash(e.Project, e.Session)
	}
	return table.Record[row]{Key: e.Key, Time: e.Time.UnixMicro(), Project: e.Project, Tags: e.Tags, Row: r, Body: table.Encode(e.code), Terms: terms}
}

func (e *entry) code(c *table.Coder) {
	// These come first, so that they can be read alone.
	table.List(c, &e.told, table.Raw)
	e.traits.code(c)
	table.Texts(c, &e.User, &e.Text, &e.Gist, &e.ID, &e.Ref, &e.Session, &e.Speaker, &e.Project, &e.Action, &e.Outcome,
		(*string)(&e.Role), (*string)(&e.Origin), (*string)(&e.Layer))
	table.List(c, &e.Tags, table.Text)
	table.Time(c, &e.Time)
	table.Time(c, &e.Stored)
	table.Time(c, &e.Updated)
	table.Int(c, &e.Version)
	table.Raw(c, &e.Archived)
	table.Raw(c, &e.Ephemeral)
	table.List(c, &e.Sources, table.Text)
	table.List(c, &e.SourceKeys, table.Int)
	table.List(c, &e.quotes, func(c *table.Coder, q *semantic.Quote) {
		table.Int(c, &q.Source)
		table.Text(c, &q.Text)
	})
	table.Raw(c, &e.inferred)

	// Only a caller of Put gives metadata, and gets back as much of it as JSON holds.
	var metadata []byte
	if e.Metadata != nil {
		metadata, _ = json.Marshal(e.Metadata)
	}
	encoded := string(metadata)
	if table.Text(c, &encoded); encoded != "" && e.Metadata == nil {
		var decoded map[string]any
		_ = json.Unmarshal([]byte(encoded), &decoded)
		e.Metadata = decoded
	}
}

func (t *traits) code(c *table.Coder) {
	table.Raw(c, &t.sketch)
	table.Int(c, &t.terms)
	table.Raw(c, &t.asks)
	for _, n := range [...]*uint8{(*uint8)(&t.cues), &t.firstPerson, &t.secondPerson, &t.names} {
		table.Raw(c, n)
	}
}

// traitsAt returns an entry's traits, without reading the rest.
func traitsAt(p place) (t traits) {
	c, told := table.Reader(p.Body()), []period(nil)
	table.List(c, &told, table.Raw)
	t.code(c)
	return t
}

func entryAt(p place) *entry {
	e := &entry{place: p, slot: p.Slot()}
	e.Key = p.Key()
	e.code(table.Reader(p.Body()))
	return e
}

// toldAt returns an entry's told, without reading the rest.
func toldAt(p place) (told []period) {
	if p.Row().tells {
		table.List(table.Reader(p.Body()), &told, table.Raw)
	}
	return told
}

// entry returns the memory with a key, or nil. Within one search it is always the same one.
func (s *search) entry(key memory.Key) *entry {
	if e := s.entries[key]; e != nil {
		return e
	}
	if p, found := s.table.Find(key); found {
		return s.keep(entryAt(p))
	}
	return nil
}

// peek returns the memory at a place, which is let go again unless it is given to keep.
func (s *search) peek(p place) *entry {
	if e := s.entries[p.Key()]; e != nil {
		return e
	}
	return entryAt(p)
}

func (s *search) keep(e *entry) *entry {
	if e.search != nil {
		return e
	}
	if e.search, e.thread, s.entries[e.Key] = s, s.threads[e.place.Row().thread], e; e.thread != nil {
		e.turn, _ = slices.BinarySearchFunc(e.thread.turns, turnAt(e.place), turn.compare)
	}
	return e
}

// beside returns the key of the turn offset places from e in its session.
// Messages without a session are separate notes, and have no neighbours.
func (e *entry) beside(offset int) (memory.Key, bool) {
	if i := e.turn + offset; e.thread != nil && e.Session != "" && i >= 0 && i < len(e.thread.turns) {
		return e.thread.turns[i].key, true
	}
	return 0, false
}

// neighbour returns that turn, or nil.
func (e *entry) neighbour(offset int) *entry {
	if key, found := e.beside(offset); found {
		return e.search.entry(key)
	}
	return nil
}

func compareTurns(a, b *entry) int {
	return turn{a.Time.UnixMicro(), a.Key}.compare(turn{b.Time.UnixMicro(), b.Key})
}

// newerFirst breaks a tie between scores.
func newerFirst(a, b *entry) int {
	if c := b.Time.Compare(a.Time); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(a.Text, b.Text), cmp.Compare(b.Key, a.Key))
}
