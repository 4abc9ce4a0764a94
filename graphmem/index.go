package graphmem

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// An Index is a [Graph] in this process. The zero value is empty. Readers may
// run together, but not beside Put, Delete or Drop. No method fails.
type Index struct {
	// table has a record for each relation of each source. Its row is a hash of the relation.
	table table.Table[uint64]
}

type stated = table.Ref[uint64]

// A record has a term for each of its ends, which its type follows, and one for
// each word of those, which the entity follows.
func nodeTerm(id string) string   { return "n" + id + "\x00" }
func wordTerm(word string) string { return "w" + word + "\x00" }

func appendRecords(records []table.Record[uint64], s Source) []table.Record[uint64] {
	for _, r := range s.Relations {
		record := table.Record[uint64]{
			Key: s.Key, Time: s.Time.UnixMicro(), Project: s.Project, Tags: s.Tags,
			Row:  table.Hash(r.From.Name, string(r.From.Kind), r.Type, r.To.Name, string(r.To.Kind)),
			Body: table.Encode(func(c *table.Coder) { codeRelation(c, &r) }),
		}
		for _, e := range [...]memory.Entity{r.From, r.To} {
			record.Terms = append(record.Terms, nodeTerm(ID(e.Name))+r.Type)
			for _, word := range Words(e) {
				record.Terms = append(record.Terms, wordTerm(word)+string(e.Kind)+"\x00"+e.Name)
			}
		}
		records = append(records, record)
	}
	return records
}

func codeRelation(c *table.Coder, r *memory.Relation) {
	table.Texts(c, &r.From.Name, (*string)(&r.From.Kind), &r.Type, &r.To.Name, (*string)(&r.To.Kind))
}

// Put implements [Graph].
func (x *Index) Put(_ context.Context, sources ...Source) error {
	var records []table.Record[uint64]
	for _, s := range sources {
		records = appendRecords(records, s)
	}
	x.table.Put(each.Map(sources, func(s Source) memory.Key { return s.Key }), records)
	return nil
}

// Delete implements [Graph].
func (x *Index) Delete(_ context.Context, keys ...memory.Key) error {
	x.table.Put(keys, nil)
	return nil
}

// Drop implements [Graph].
func (x *Index) Drop(context.Context) error {
	*x = Index{}
	return nil
}

// Bytes estimates the memory that x holds.
func (x *Index) Bytes() int { return x.table.Bytes() }

// Neighbours implements [Reader].
func (x *Index) Neighbours(_ context.Context, filter memory.Filter, hops []Hop) ([][]Edge, error) {
	found := make([][]Edge, len(hops))
	for i, hop := range hops {
		if hop.Limit > 0 {
			found[i] = x.hop(hop, &filter)
		}
	}
	return found, nil
}

func (x *Index) hop(hop Hop, filter *memory.Filter) (edges []Edge) {
	var lists []table.Postings[uint64]
	wanted := map[string]bool{}
	for edgeType, postings := range x.table.Terms(nodeTerm(hop.Entity)) {
		is, known := wanted[string(edgeType)]
		if !known {
			name := string(edgeType)
			is = len(hop.Types) == 0 || slices.Contains(hop.Types, name) || slices.Contains(hop.Types, Verb(name))
			wanted[name] = is
		}
		if is {
			lists = append(lists, postings)
		}
	}
	chosen := newestEdges(lists, hop.Limit, filter)
	for _, list := range lists {
		for s := range list.All() {
			e := chosen[*s.Row()]
			if e == nil || len(e.sources) == MaxSources && table.NewerFirst(e.sources[MaxSources-1], s) < 0 || !s.Admitted(filter) {
				continue
			}
			at, _ := slices.BinarySearchFunc(e.sources, s, table.NewerFirst)
			e.sources = slices.Insert(e.sources, at, s)[:min(len(e.sources)+1, MaxSources)]
		}
	}
	for _, e := range chosen {
		e.Sources = each.Map(e.sources, stated.Key)
		edges = append(edges, e.Edge)
	}
	slices.SortFunc(edges, CompareEdges)
	return edges
}

type choice struct {
	Edge
	sources []stated // newest first
}

// newestEdges returns the first edges of some lists by their rows, as yet without their sources.
func newestEdges(lists []table.Postings[uint64], limit int, filter *memory.Filter) map[uint64]*choice {
	chosen, floor := map[uint64]*choice{}, int64(math.MinInt64)
	trim := func() {
		rows := slices.SortedFunc(maps.Keys(chosen), func(a, b uint64) int { return CompareEdges(chosen[a].Edge, chosen[b].Edge) })
		floor = chosen[rows[limit-1]].Time.UnixMicro()
		for _, row := range rows[limit:] {
			delete(chosen, row)
		}
	}
	// Later edges tend to be newer, and come first, which soon raises the floor.
	for _, list := range lists {
		for s := range list.All() {
			if s.Time() < floor {
				continue
			}
			e := chosen[*s.Row()]
			if e != nil && s.Time() <= e.Time.UnixMicro() || !s.Admitted(filter) {
				continue
			}
			if e == nil {
				e = new(choice)
				codeRelation(table.Reader(s.Body()), &e.Relation)
				chosen[*s.Row()] = e
			}
			if e.Time = time.UnixMicro(s.Time()).UTC(); len(chosen) == 2*limit {
				trim()
			}
		}
	}
	if len(chosen) > limit {
		trim()
	}
	return chosen
}

// Lookup implements [Reader].
func (x *Index) Lookup(_ context.Context, filter memory.Filter, words []string, limit int) ([][]memory.Entity, error) {
	found := make([][]memory.Entity, len(words))
	for i, word := range words {
		admitted := map[string]memory.Entity{}
		for entity, postings := range x.table.Terms(wordTerm(word)) {
			if _, known := admitted[string(entity)]; known {
				continue
			}
			for s := range postings.All() {
				if s.Admitted(&filter) {
					kind, name, _ := strings.Cut(string(entity), "\x00")
					admitted[string(entity)] = memory.Entity{Name: name, Kind: memory.EntityKind(kind)}
					break
				}
			}
		}
		found[i] = slices.SortedFunc(maps.Values(admitted), CompareEntities)[:min(len(admitted), max(limit, 0))]
	}
	return found, nil
}

// The indexes that are held for a user.
var (
	IndexPart = &mind.Part[Index]{
		CatchUp: (*Index).catchUp, Bytes: (*Index).Bytes, File: "graph", Table: func(x *Index) table.Stored { return &x.table },
	}
	AssociationsPart = &mind.Part[Associations]{
		New:     func() *Associations { return &Associations{} },
		CatchUp: (*Associations).CatchUp,
		Bytes:   func(a *Associations) int { return 64 * len(*a) },
	}
)

func (x *Index) catchUp(tx *sqldb.Tx, d journal.Delta) error {
	var records []table.Record[uint64]
	err := Changed(tx, d, func(s Source) { records = appendRecords(records, s) })
	if err == nil {
		x.table.Put(d.Keys, records)
	}
	return err
}
