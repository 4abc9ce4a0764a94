package mind

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// A long history's indexes are kept in files beside the embedded store, one for each
// shard of each part. The record names the files that count, by their checksums. So
// no file can be stale or foreign: a restored backup names its own, or they are made anew.

// Format must rise with any change to what a part's records hold, or to how text becomes terms.
const Format = 2

// Folder is where the files are, within the store's folder. Each user has one of their own in it.
const Folder = "indexes"

const (
	// leastKeys is the shortest history that gets files.
	leastKeys = 1024
	// Files are brought up to date once dueLag keys have changed. A load that finds them slowLag behind does that first.
	dueLag, slowLag = 256, 2048
	// lockWait bounds the wait for another process's step.
	lockWait = 5 * time.Second
)

// A manifest lists a user's files. Each is exact for the keys that have not changed since seq.
type manifest struct {
	seq int64
	// erasures is the user's count when the files were last rid of all that the record lacks.
	erasures int64
	sums     map[string]map[int64]table.Sum // by part and shard
}

// readManifest returns one with a seq of 0 if there is none in this format.
func readManifest(tx *sqldb.Tx, user int64) (f manifest, err error) {
	var sums []byte
	err = tx.Row(`SELECT seq, erasures, sums FROM index_files WHERE user_id = ? AND format = ?`, user, Format).Scan(&f.seq, &f.erasures, &sums)
	if err != nil || json.Unmarshal(sums, &f.sums) != nil {
		f = manifest{}
	}
	return f, sqldb.IgnoreMissing(err)
}

func (c *Cache) writeManifest(ctx context.Context, user int64, f manifest) error {
	sums, err := json.Marshal(f.sums)
	return cmp.Or(err, c.db.Write(ctx, func(tx *sqldb.Tx) error {
		return tx.Exec(`INSERT OR REPLACE INTO index_files (user_id, format, seq, erasures, sums) SELECT id, ?, ?, ?, ? FROM users WHERE id = ?`,
			Format, f.seq, f.erasures, string(sums), user)
	}))
}

// unlisted returns the shards of a user for which a part has no file.
func (f manifest) unlisted(user journal.User, p AnyPart) (shards []int64) {
	for shard := range table.ShardOf(user.LastKey) + 1 {
		if _, listed := f.sums[p.file()][shard]; !listed {
			shards = append(shards, shard)
		}
	}
	return shards
}

func wholeShard(user journal.User, shard int64) journal.Delta {
	d := journal.Delta{User: user, Listed: true}
	for key := memory.Key(shard * table.ShardKeys); table.ShardOf(key) == shard && key <= user.LastKey; key++ {
		d.Keys = append(d.Keys, key)
	}
	return d
}

// UseFiles has the cache keep these parts in files, if the record is embedded.
// It is called before any other method. warn hears of the failures that only cost time.
func (c *Cache) UseFiles(warn func(context.Context, string, error), parts ...AnyPart) {
	if dir := c.db.Dir(); dir != "" {
		c.dir, c.filed, c.warn = dir, parts, warn
	}
}

func (c *Cache) dirOf(user int64) string {
	return filepath.Join(c.dir, Folder, strconv.FormatInt(user, 10))
}

func (c *Cache) hasFiles(user journal.User) bool { return c.dir != "" && user.LastKey >= leastKeys }

// Note has the next [Cache.Keep] look at a user, whose memories have changed.
func (c *Cache) Note(user journal.User) {
	if c.hasFiles(user) {
		c.noted.Store(user.ID, true)
	}
}

// Keep updates the files of the noted users, where they have fallen behind.
func (c *Cache) Keep(ctx context.Context) (err error) {
	for user := range c.noted.Range {
		c.noted.Delete(user)
		a, failure := c.assess(ctx, user.(int64))
		if failure == nil && a.due(c.filed) {
			failure = c.update(ctx, a.user.ID, filling)
		}
		if ctx.Err() != nil {
			c.noted.Store(user, true)
			return ctx.Err()
		}
		err = errors.Join(err, failure)
	}
	return err
}

// Scrub takes all that has been erased from the record out of the files, whoever erased it.
func (c *Cache) Scrub(ctx context.Context) error {
	if c.dir == "" {
		return nil
	}
	users, err := sqldb.Read(ctx, c.db, c.Unscrubbed)
	for _, user := range users {
		err = errors.Join(err, c.update(ctx, user, erasing))
	}
	return err
}

// Unscrubbed returns the users whose files wait for [Cache.Scrub].
func (c *Cache) Unscrubbed(tx *sqldb.Tx) (users []int64, err error) {
	if c.dir == "" {
		return nil, nil
	}
	folders, err := os.ReadDir(filepath.Join(c.dir, Folder))
	if errors.Is(err, os.ErrPermission) {
		return nil, err
	}
	if len(folders) == 0 {
		return nil, nil
	}
	clean, err := sqldb.Column[int64](tx, `SELECT id FROM index_files f CROSS JOIN users u WHERE u.id = f.user_id AND u.erasures = f.erasures`)
	if err != nil {
		return nil, err
	}
	isClean := each.Set(clean)
	for _, folder := range folders {
		if user, notOurs := strconv.ParseInt(folder.Name(), 10, 64); notOurs == nil && !isClean[user] {
			users = append(users, user)
		}
	}
	return users, nil
}

// An assessment is how far a user's files are behind.
type assessment struct {
	user journal.User // its ID is 0 if they are gone
	manifest
	changed []memory.Key
}

func (c *Cache) assess(ctx context.Context, user int64) (assessment, error) {
	return sqldb.Read(ctx, c.db, func(tx *sqldb.Tx) (a assessment, err error) {
		if a.user, err = journal.Get(tx, user); err != nil {
			return assessment{}, sqldb.IgnoreMissing(err)
		}
		if a.manifest, err = readManifest(tx, user); err != nil {
			return a, err
		}
		d, err := journal.Since(tx, a.user, a.seq)
		a.changed = d.Keys
		return a, err
	})
}

func (a assessment) due(parts []AnyPart) bool {
	return a.user.ID != 0 && (len(a.changed) >= dueLag || slices.ContainsFunc(parts, func(p AnyPart) bool { return len(a.unlisted(a.user, p)) > 0 }))
}

// An aim is how much an update does, besides bringing the files that there are up to date.
type aim int

const (
	erasing  aim = iota // nothing more
	filling             // it makes those that are not listed
	checking            // and first reads the others, to find any that are lost
)

// update works in steps, so that its work outlasts a kill, and an erasure can go in between.
func (c *Cache) update(ctx context.Context, user int64, to aim) error {
	for more := true; more; to = min(to, filling) {
		unlock, err := c.lock(ctx, user)
		if err != nil {
			return err
		}
		if more, err = c.step(ctx, user, to); err != nil && to == erasing && ctx.Err() == nil {
			c.warn(ctx, "rewrite a user's index files, so they are removed", err)
			more, err = false, os.RemoveAll(c.dirOf(user))
		}
		if unlock(); err != nil {
			return err
		}
	}
	return nil
}

// lock excludes all others who would change a user's files. Whoever is next holds the gate, and so cannot be overtaken.
func (c *Cache) lock(ctx context.Context, user int64) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	path := filepath.Join(c.dir, "locks", fmt.Sprint("index-", user%64))
	gate, lock := flock.New(path+"-gate"), flock.New(path)
	defer gate.Close()
	for _, l := range []*flock.Flock{gate, lock} {
		if _, err := l.TryLockContext(ctx, 2*time.Millisecond); err != nil {
			return nil, fmt.Errorf("lock the index files: %w", err)
		}
	}
	return func() { _ = lock.Close() }, nil
}

// step updates the listed files, and makes those of one more shard. It reports whether others are still to be made.
func (c *Cache) step(ctx context.Context, user int64, to aim) (more bool, err error) {
	a, err := c.assess(ctx, user)
	if err != nil {
		return false, err
	}
	dir := c.dirOf(user)
	if a.seq == 0 {
		if err := os.RemoveAll(dir); err != nil || a.user.ID == 0 || to == erasing {
			return false, err
		}
		// The row comes before any file, so that Scrub leaves the folder alone.
		a.manifest = manifest{a.user.Seq, a.user.Erasures, map[string]map[int64]table.Sum{}}
		if err := c.writeManifest(ctx, user, a.manifest); err != nil {
			return false, err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return false, err
	}
	changed := map[int64][]memory.Key{}
	for _, key := range slices.Sorted(slices.Values(a.changed)) {
		changed[table.ShardOf(key)] = append(changed[table.ShardOf(key)], key)
	}
	for _, p := range c.filed {
		sums := a.sums[p.file()]
		if sums == nil {
			sums = map[int64]table.Sum{}
			a.sums[p.file()] = sums
		}
		for _, shard := range slices.Sorted(maps.Keys(sums)) {
			if to != checking && changed[shard] == nil {
				continue
			}
			index := p.empty()
			if lost := p.open(index, dir, map[int64]table.Sum{shard: sums[shard]}); lost != nil {
				delete(sums, shard)
			} else if sums[shard], err = c.rewrite(ctx, p, index, shard, journal.Delta{User: a.user, Keys: changed[shard], Listed: true}); err != nil {
				return false, err
			}
		}
		if missing := a.unlisted(a.user, p); to != erasing && len(missing) > 0 {
			if sums[missing[0]], err = c.rewrite(ctx, p, p.empty(), missing[0], wholeShard(a.user, missing[0])); err != nil {
				return false, err
			}
			more = more || len(missing) > 1
		}
	}
	return more, c.commit(ctx, a)
}

func (c *Cache) rewrite(ctx context.Context, p AnyPart, index any, shard int64, d journal.Delta) (table.Sum, error) {
	if len(d.Keys) > 0 {
		if err := c.db.Read(ctx, func(tx *sqldb.Tx) error { return p.catchUp(index, tx, d) }); err != nil {
			return 0, err
		}
	}
	return p.table(index).Save(c.dirOf(d.User.ID), p.file(), shard)
}

// commit lists the new files and removes all others. Only then does it count the user's erasures as done.
func (c *Cache) commit(ctx context.Context, a assessment) error {
	a.seq = a.user.Seq
	if err := c.writeManifest(ctx, a.user.ID, a.manifest); err != nil {
		return err
	}
	listed := map[string]bool{}
	for part, sums := range a.sums {
		for shard, sum := range sums {
			listed[table.FileName(part, shard, sum)] = true
		}
	}
	files, err := os.ReadDir(c.dirOf(a.user.ID))
	for _, file := range files {
		if !listed[file.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.dirOf(a.user.ID), file.Name())))
		}
	}
	if err != nil || a.erasures == a.user.Erasures {
		return err
	}
	a.erasures = a.user.Erasures
	return c.writeManifest(ctx, a.user.ID, a.manifest)
}
