package sqldb

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

func ok(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if !errors.Is(err, os.ErrNotExist) {
		ok(t, err)
	}
	return content
}

// crash returns a copy of a store's folder, as a process that is killed now would leave it.
func crash(t *testing.T, dir string) string {
	t.Helper()
	left := t.TempDir()
	ok(t, os.CopyFS(left, os.DirFS(dir)), os.Remove(filepath.Join(left, FileName+"-shm")))
	return left
}

var marker = regexp.MustCompile(`<\d+>`)

// markersIn returns the texts such as <12> that are in a store's files.
func markersIn(t *testing.T, dir string) map[string]bool {
	path := filepath.Join(dir, FileName)
	return each.Set(marker.FindAllString(string(contentOf(t, path))+string(contentOf(t, path+"-wal")), -1))
}

// shuffled returns a statement that makes SQLite move rows from page to page, and the rows' markers in another order.
func shuffled(r *rand.Rand, from, n int) (statement string, markers []string) {
	markers = each.Map(r.Perm(n), func(i int) string { return fmt.Sprintf("<%d>", 1_000_000+from+i) })
	rows := each.Map(markers, func(m string) string {
		return fmt.Sprintf(`('%s', '%s')`, m, strings.Repeat(m, 1+r.IntN(1<<r.IntN(9))))
	})
	r.Shuffle(n, func(i, j int) { markers[i], markers[j] = markers[j], markers[i] })
	return `INSERT INTO settings VALUES ` + strings.Join(rows, ", "), markers
}

func erase(t *testing.T, db *DB, markers []string) {
	t.Helper()
	ok(t, db.Write(t.Context(), func(tx *Tx) error {
		return cmp.Or(NoteErasure(tx), each.Try(markers, func(m string) error { return dropSetting(tx, m) }))
	}))
}

func wantErased(t *testing.T, db *DB, dir string, erased, kept []string) {
	t.Helper()
	ok(t, db.Scrub(t.Context()))
	found := markersIn(t, dir)
	if left := each.Count(erased, func(m string) bool { return found[m] }); left > 0 {
		t.Errorf("%d of %d erased rows are still in the files", left, len(erased))
	}
	ok(t, db.Read(t.Context(), func(tx *Tx) error {
		whole, err := One[int](tx, `SELECT COUNT(*) FROM settings WHERE value <> '' AND replace(value, name, '') = ''`)
		damage, damageErr := Damage(tx)
		if whole != len(kept) || len(damage) > 0 {
			t.Errorf("%d of %d rows are whole; damage: %q", whole, len(kept), damage)
		}
		return errors.Join(err, damageErr)
	}))
}

func TestRowsThatWereMovedAboutAreErasedToTheLastByte(t *testing.T) {
	for name, between := range map[string]func(*testing.T, *DB, string) (*DB, string){
		"in one process": func(_ *testing.T, db *DB, dir string) (*DB, string) { return db, dir },
		"in one after another": func(t *testing.T, db *DB, dir string) (*DB, string) {
			ok(t, db.Close())
			return openIn(t, dir), dir
		},
		"after a kill, and a process that only opens": func(t *testing.T, _ *DB, dir string) (*DB, string) {
			dir = crash(t, dir)
			ok(t, openIn(t, dir).Close())
			return openIn(t, dir), dir
		},
		"after a rewrite": func(t *testing.T, db *DB, dir string) (*DB, string) {
			ok(t, db.Compact(t.Context()))
			return db, dir
		},
		"in a backup": func(t *testing.T, db *DB, _ string) (*DB, string) {
			dir := t.TempDir()
			ok(t, db.Backup(t.Context(), filepath.Join(dir, FileName)))
			return openIn(t, dir), dir
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
			db := openIn(t, dir)
			var kept, erased []string
			for round := range 2 {
				script, markers := shuffled(r, 1000*round, 1000)
				mustWrite(t, db, script)
				db, dir = between(t, db, dir)
				kept = append(kept, markers...)
				r.Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
				erase(t, db, kept[:500])
				kept, erased = kept[500:], append(erased, kept[:500]...)
				wantErased(t, db, dir, erased, kept)
			}
		})
	}
}

func TestAStoreThatWasNeverWipedIsAtItsOpening(t *testing.T) {
	s := &sqlite{dir: t.TempDir()}
	ok(t, openIn(t, s.dir).Close())
	raw, err := s.connect("secure_delete(1)")
	ok(t, err)
	script, markers := shuffled(rand.New(rand.NewPCG(1, 2)), 0, 1000)
	_, err = raw.ExecContext(t.Context(), script+`; DELETE FROM settings WHERE name IN ('`+strings.Join(markers[:500], `', '`)+`')`)
	if ok(t, err, raw.Close()); len(markersIn(t, s.dir)) == 500 {
		t.Fatal("SQLite by itself leaves no copy of these rows, so either wiping or this test is needless")
	}
	s.distrustPages()
	db := openIn(t, s.dir)
	erase(t, db, nil)
	wantErased(t, db, s.dir, markers[:500], markers[500:])
}

func TestErasingOneRowRewritesFewPages(t *testing.T) {
	dir := t.TempDir()
	db, path := openIn(t, dir), filepath.Join(dir, FileName)
	script, markers := shuffled(rand.New(rand.NewPCG(1, 2)), 0, 3000)
	mustWrite(t, db, script)
	ok(t, db.Close())
	before := contentOf(t, path)
	db = openIn(t, dir)
	erase(t, db, markers[:1])
	wantErased(t, db, dir, markers[:1], markers[1:])
	after, changed := contentOf(t, path), 0
	for at := 0; at < min(len(before), len(after)); at += 4096 {
		if !bytes.Equal(before[at:at+4096], after[at:at+4096]) {
			changed++
		}
	}
	if changed > 16 {
		t.Errorf("%d of %d pages changed", changed, len(before)/4096)
	}
}

// stallRead holds a snapshot until the returned function is called.
func stallRead(t *testing.T, read func(context.Context, func(*Tx) error) error) (leave func()) {
	inside, finish := make(chan struct{}), make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		err := read(t.Context(), func(tx *Tx) error {
			_, err := Setting(tx, "any")
			close(inside)
			<-finish
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	<-inside
	return func() {
		close(finish)
		reader.Wait()
	}
}

func TestAnErasureBesideAReaderIsFinishedByAnyProcess(t *testing.T) {
	dir := t.TempDir()
	db, other := openIn(t, dir), openIn(t, dir)
	mustWrite(t, db, `INSERT INTO settings VALUES ('<1>', '<1>')`)
	leave := stallRead(t, other.Read)
	erase(t, db, []string{"<1>"})
	if err := db.TryScrub(t.Context()); !errors.Is(err, ErrBeingRead) {
		t.Errorf("beside a reader: %v", err)
	}
	mustWrite(t, db, `INSERT INTO settings VALUES ('<2>', '<2>')`)
	if n, err := Read(t.Context(), other, Unscrubbed); n != 1 || err != nil {
		t.Errorf("%d erasures wait, %v", n, err)
	}
	leave()
	killed := crash(t, dir)
	wantErased(t, other, dir, []string{"<1>"}, []string{"<2>"})
	wantErased(t, openIn(t, killed), killed, []string{"<1>"}, []string{"<2>"})
}

func TestLongReadsLeaveConnectionsToTheRest(t *testing.T) {
	db := openIn(t, t.TempDir())
	for range cap(db.longReads) {
		defer stallRead(t, db.ReadLong)()
	}
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if err := db.ReadLong(ctx, func(*Tx) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("one more long read: %v", err)
	}
	mustWrite(t, db, `INSERT INTO settings VALUES ('a', 'x')`)
	if n := countSettings(t, db); n != 1 {
		t.Errorf("%d rows, want 1", n)
	}
}

func TestBulkWritesQueueApartFromTheRest(t *testing.T) {
	db := openIn(t, t.TempDir())
	db.longWrites <- struct{}{} // one is under way
	ctx, cancel := context.WithCancel(t.Context())
	queued := make(chan error)
	go func() { queued <- db.WriteLong(ctx, func(tx *Tx) error { return SetSetting(tx, "bulk", "x") }) }()
	mustWrite(t, db, `INSERT INTO settings VALUES ('a', 'x')`)
	if cancel(); !errors.Is(<-queued, context.Canceled) || countSettings(t, db) != 1 {
		t.Error("a second bulk write went ahead")
	}
}

func TestAnotherProcessWritesBeforeTheWritersNextTurn(t *testing.T) {
	dir := t.TempDir()
	db, other := openIn(t, dir), openIn(t, dir)
	var waiter sync.WaitGroup
	defer waiter.Wait()
	ok(t, db.Write(t.Context(), func(*Tx) error {
		waiter.Go(func() { mustWrite(t, other, `INSERT INTO settings VALUES ('a', 'x')`) })
		for !other.backend.(*sqlite).queueLock.Locked() {
			runtime.Gosched()
		}
		return nil
	}))
	if got, err := Write(t.Context(), db, func(tx *Tx) (string, error) { return Setting(tx, "a") }); got != "x" || err != nil {
		t.Errorf("the next turn came first (%v)", err)
	}
}

func TestATruncatedStoreIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	db := openIn(t, dir)
	mustWrite(t, db, `INSERT INTO settings VALUES ('a', 'x')`)
	logged := crash(t, dir)
	ok(t, db.Close())
	size := sizeOf(filepath.Join(dir, FileName))
	for _, c := range []struct {
		dir  string
		size int64 // -1 removes the file
	}{{dir, size - 100}, {dir, size / 2 / 4096 * 4096}, {dir, 4096}, {dir, 1}, {dir, 0}, {logged, 0}, {logged, -1}} {
		path := filepath.Join(c.dir, FileName)
		if c.size < 0 {
			ok(t, os.Remove(path))
		} else {
			ok(t, os.Truncate(path, c.size))
		}
		file, log := contentOf(t, path), contentOf(t, path+"-wal")
		if _, err := OpenSQLite(t.Context(), c.dir); !errors.Is(err, memory.ErrUnavailable) || !strings.Contains(err.Error(), "restore a backup") {
			t.Errorf("with %d bytes: %v", c.size, err)
		}
		if !bytes.Equal(file, contentOf(t, path)) || !bytes.Equal(log, contentOf(t, path+"-wal")) {
			t.Errorf("with %d bytes, its files changed", c.size)
		}
	}
}

func TestAStoreThatCannotBeWrittenCanBeCopiedOff(t *testing.T) {
	dir := t.TempDir()
	db := openIn(t, dir)
	mustWrite(t, db, `INSERT INTO settings VALUES ('a', 'x')`)
	logged := crash(t, dir)
	ok(t, db.Close())
	for _, dir := range []string{dir, logged} {
		// Permissions do not stop root. A link to nowhere keeps anyone from making the log's index.
		obstacle := filepath.Join(dir, FileName+"-shm")
		if err := os.Symlink(filepath.Join(dir, "no", "where"), obstacle); err != nil {
			t.Skip(err)
		}
		db, backup := openIn(t, dir), t.TempDir()
		ok(t, db.Backup(t.Context(), filepath.Join(backup, FileName)))
		if countSettings(t, db) != 1 || countSettings(t, openIn(t, backup)) != 1 {
			t.Error("a row is missing")
		}
		for _, err := range []error{db.Writable(t.Context()), db.Write(t.Context(), NoteErasure)} {
			if !errors.Is(err, memory.ErrUnavailable) || !strings.Contains(err.Error(), "reading only") {
				t.Errorf("writing: %v", err)
			}
		}

		ok(t, os.Remove(obstacle))
		mustWrite(t, openIn(t, dir), `INSERT INTO settings VALUES ('b', 'x')`)
		if _, err := Read(t.Context(), db, Unscrubbed); !errors.Is(err, memory.ErrUnavailable) {
			t.Errorf("a read without locks after another's write: %v", err)
		}
		if ok(t, db.Close()); countSettings(t, openIn(t, crash(t, dir))) != 2 {
			t.Error("closing took the other's write away")
		}
	}
}

func TestABackupRemovesWhatKilledOnesLeft(t *testing.T) {
	db, first, second := openIn(t, t.TempDir()), t.TempDir(), t.TempDir()
	ok(t, db.Backup(t.Context(), filepath.Join(first, "a.db")))
	for _, dir := range []string{first, second} {
		for _, name := range []string{".backup-1/" + FileName, ".backup-2/lock", ".backup-3", ".backup-3-journal", ".backup-notes"} {
			path := filepath.Join(dir, name)
			ok(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
		}
		running := flock.New(filepath.Join(dir, ".backup-2", "lock"))
		ok(t, running.Lock())
		defer running.Close()
	}
	ok(t, db.Backup(t.Context(), filepath.Join(second, "a.db")))
	for _, dir := range []string{first, second} {
		entries, err := os.ReadDir(dir)
		if names := each.Map(entries, os.DirEntry.Name); err != nil || !slices.Equal(names, []string{".backup-2", ".backup-notes", "a.db"}) {
			t.Errorf("left: %q, %v", names, err)
		}
	}
}
