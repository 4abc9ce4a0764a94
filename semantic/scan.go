package semantic

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// A Scan is the embedded vector index of one user. Up to 131,072 passages its
// search is exact. Beyond that it compares those whose sketches are nearest.
// The zero value is empty. Readers may run together, but not beside Put or Remove.
type Scan struct {
	table table.Table[scanRow] // a record for each passage, whose body is its vector
}

type scanRow struct {
	sketch     vec.Sketch
	inverse    float64
	start, end int32
}

func (r *scanRow) span() memory.Span { return memory.Span{Start: int(r.start), End: int(r.end)} }

type passageRef = table.Ref[scanRow]

const (
	exactPassages = 1 << 17
	// sketchedPerMatch is how many passages the sketches put forward for each that is wanted.
	sketchedPerMatch = 16
)

func appendRecords(records []table.Record[scanRow], e Encoding) []table.Record[scanRow] {
	for _, p := range e.Passages {
		row := scanRow{start: int32(p.Start), end: int32(p.End)}
		row.sketch, row.inverse = vec.SketchOf(p.Vector)
		records = append(records, table.Record[scanRow]{Key: e.Key, Time: e.Time.UnixMicro(), Project: e.Project, Tags: e.Tags, Row: row, Body: vec.Bytes(p.Vector)})
	}
	return records
}

// Put adds e, replacing what its key held.
func (s *Scan) Put(e Encoding) { s.table.Put([]memory.Key{e.Key}, appendRecords(nil, e)) }

// Remove drops the passages of these keys.
func (s *Scan) Remove(keys ...memory.Key) { s.table.Put(keys, nil) }

// Passages returns a memory's passages.
func (s *Scan) Passages(key memory.Key) (passages []memory.Passage) {
	for _, r := range s.table.Of(key) {
		passages = append(passages, memory.Passage{Span: r.Row().span(), Vector: vec.FromBytes(r.Body())})
	}
	return passages
}

// Bytes estimates the memory that s holds.
func (s *Scan) Bytes() int { return s.table.Bytes() }

// Search returns the limit passages closest to query, best first.
func (s *Scan) Search(query []int8, filter memory.Filter, limit int) []memory.Match {
	return s.SearchAmong(nil, query, filter, limit)
}

// SearchAmong is Search over the memories in keys, or over all if that is nil.
func (s *Scan) SearchAmong(keys map[memory.Key]bool, query []int8, filter memory.Filter, limit int) []memory.Match {
	c := nearestPassages{probe: vec.NewProbe(query), keys: keys, filter: filter, limit: limit, floor: -2}
	switch {
	case limit <= 0:
	case s.table.Len() > exactPassages:
		c.bySketch(s.table.Segments(), sketchedPerMatch*limit)
	default:
		c.exactly(s.table.Segments(), len(query))
	}
	c.trim()
	return each.Map(c.best, func(p scored) memory.Match { return memory.Match{Key: p.Key(), Span: p.Row().span(), Score: p.score} })
}

// nearestPassages keeps the best passages of a search.
type nearestPassages struct {
	probe  *vec.Probe
	keys   map[memory.Key]bool
	filter memory.Filter
	limit  int

	best  []scored
	floor float32 // no lower score can enter
	tied  int     // room for those beyond the limit that equal the floor
}

type scored struct {
	passageRef
	score float32
}

func (c *nearestPassages) admits(r passageRef) bool {
	return r.Live() && (c.keys == nil || c.keys[r.Key()]) && r.Admitted(&c.filter)
}

func (c *nearestPassages) offer(r passageRef, score float32) {
	if score < c.floor || !c.admits(r) {
		return
	}
	if c.best = append(c.best, scored{r, score}); len(c.best) >= c.tied+2*c.limit {
		c.raiseFloor()
	}
}

// raiseFloor drops the passages that can no longer be among the best. Bare scores sort several times faster than they do.
func (c *nearestPassages) raiseFloor() {
	scores := each.Map(c.best, func(p scored) float32 { return p.score })
	slices.Sort(scores)
	c.floor = scores[len(scores)-c.limit]
	c.best = slices.DeleteFunc(c.best, func(p scored) bool { return p.score < c.floor })
	c.tied = 2 * (len(c.best) - c.limit)
}

// trim lets the later statement win among equals, so that arrival order does not decide.
func (c *nearestPassages) trim() {
	slices.SortFunc(c.best, func(a, b scored) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return cmp.Or(cmp.Compare(b.Time(), a.Time()), cmp.Compare(a.Key(), b.Key()), cmp.Compare(a.Slot(), b.Slot()))
	})
	c.best = c.best[:min(max(c.limit, 0), len(c.best))]
}

func (c *nearestPassages) compare(r passageRef) {
	var dot [1]int32
	c.probe.Dots(r.Body(), dot[:])
	c.offer(r, c.probe.Cosine(dot[0], r.Row().inverse))
}

func (c *nearestPassages) exactly(segments []*table.Segment[scanRow], width int) {
	var dots []int32
	for _, segment := range segments {
		rows := segment.Rows()
		vectors, alike := segment.Bodies(width)
		if !alike {
			for i := range rows {
				c.compare(segment.At(i))
			}
			continue
		}
		dots = slices.Grow(dots[:0], len(rows))[:len(rows)]
		c.probe.Dots(vectors, dots)
		for i, dot := range dots {
			if score := c.probe.Cosine(dot, rows[i].inverse); score >= c.floor {
				c.offer(segment.At(i), score)
			}
		}
	}
}

// bySketch compares the passages up to the least distance that gives enough of
// them. So which they are does not depend on how the table is laid out.
func (c *nearestPassages) bySketch(segments []*table.Segment[scanRow], enough int) {
	var halves [2]byDistance
	var scanning sync.WaitGroup
	scanning.Go(func() { c.sortOut(segments[:len(segments)/2], enough, &halves[0]) })
	c.sortOut(segments[len(segments)/2:], enough, &halves[1])
	scanning.Wait()
	for distance := 0; distance <= vec.MaxDistance && enough > 0; distance++ {
		for _, r := range slices.Concat(halves[0][distance], halves[1][distance]) {
			c.compare(r)
			enough--
		}
	}
}

type byDistance [vec.MaxDistance + 1][]passageRef

// sortOut finds all passages up to the least distance that gives enough of them, and some beyond.
func (c *nearestPassages) sortOut(segments []*table.Segment[scanRow], enough int, found *byDistance) {
	farthest, within := vec.MaxDistance, 0
	for _, segment := range segments {
		rows := segment.Rows()
		for i := range rows {
			distance := c.probe.Distance(&rows[i].sketch)
			if distance > farthest || !c.admits(segment.At(i)) {
				continue
			}
			found[distance] = append(found[distance], segment.At(i))
			for within++; within-len(found[farthest]) >= enough; farthest-- {
				within -= len(found[farthest])
			}
		}
	}
}
