package table

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/rem-rag/remrag/memory"
)

func TestATableAgreesWithAMapThroughChangesAndFiles(t *testing.T) {
	defer func(usual bool) { mapsFiles = usual }(mapsFiles)
	for _, mapsFiles = range []bool{true, false} {
		t.Run(fmt.Sprint("mapped ", mapsFiles), agreesWithAMap)
	}
}

func agreesWithAMap(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	var table Table[int64]
	held, version := map[memory.Key][]Record[int64]{}, int64(0)
	for step := range 400 {
		var dropped []memory.Key
		var records []Record[int64]
		for range random.IntN(8) {
			key := memory.Key(random.IntN(3)*ShardKeys + random.IntN(40))
			if slices.Contains(dropped, key) {
				continue
			}
			dropped, held[key] = append(dropped, key), nil
			for range random.IntN(3) {
				version++
				held[key] = append(held[key], Record[int64]{
					Key: key, Time: version, Project: []string{"", "p", "q"}[version%3], Tags: []string{fmt.Sprint(version % 2)}, Row: version,
					Body: fmt.Appendf(nil, "<%d>", version), Terms: []string{fmt.Sprintf("<%d>", version), fmt.Sprint("t", version%5), "t0"},
				})
			}
			records = append(records, held[key]...)
		}
		table.Put(dropped, records)
		if gone, come := table.Put(dropped, records); len(gone)+len(come) > 0 {
			t.Fatalf("step %d: the same records changed the table", step)
		}
		if step%25 == 24 {
			reopen(t, &table, dir)
		}
		clone := table.Clone()
		if gone, _ := clone.Put(slices.Collect(maps.Keys(held)), nil); len(gone) != table.Len() || clone.Len() != 0 {
			t.Fatalf("step %d: a clone held %d of %d records", step, len(gone), table.Len())
		}

		var want, got []string
		filter := memory.Filter{Project: "p", Tags: []string{"1"}}
		for _, key := range slices.Sorted(maps.Keys(held)) {
			for _, r := range held[key] {
				want = append(want, fmt.Sprint(key, r.Row, string(r.Body), r.Project != "q" && r.Tags[0] == "1", r.Row%5 == 1))
			}
			for _, r := range table.Of(key) {
				got = append(got, fmt.Sprint(r.Key(), *r.Row(), string(r.Body()), r.Admitted(&filter), slices.Contains(slices.Collect(table.Posted("t1")), r)))
			}
		}
		if !slices.Equal(got, want) || table.Len() != len(want) || table.Count("t0", len(want)) != len(want) {
			t.Fatalf("step %d: %d records %q, want %q", step, table.Len(), got, want)
		}
	}
}

// reopen puts a table on new files, and checks that those hold each live record's bytes, as body and as term, and no others.
func reopen(t *testing.T, table *Table[int64], dir string) {
	sums, marks := map[int64]Sum{}, 0
	for shard := range int64(3) {
		sum, err := table.Save(dir, "test", shard)
		if err != nil {
			t.Fatal(err)
		}
		content, _ := os.ReadFile(filepath.Join(dir, FileName("test", shard, sum))) // an empty shard has none
		sums[shard], marks = sum, marks+len(mark.FindAll(content, -1))
	}
	if lost := table.Open(dir, "test", sums); lost != nil || marks != 2*table.Len() {
		t.Fatalf("lost %v; the files hold %d marks for %d records", lost, marks, table.Len())
	}
	runtime.GC() // it unmaps the old files
}

var mark = regexp.MustCompile(`<\d+>`)
