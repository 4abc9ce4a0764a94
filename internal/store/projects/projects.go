// Package projects keeps each user's projects: their names, which are excluded,
// and the working folders that lead to them.
package projects

import (
	"cmp"
	"context"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// Names returns those of a user's projects that are excluded, or those that are not.
func Names(tx *sqldb.Tx, user int64, excluded bool) ([]string, error) {
	return sqldb.Column[string](tx, `SELECT name FROM projects WHERE user_id = ? AND excluded = ? ORDER BY name`, user, excluded)
}

// Excluded reports whether memory is off in a project.
func Excluded(tx *sqldb.Tx, o journal.Owners, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	where, args := o.Where()
	return sqldb.Exists(tx, `SELECT name FROM projects WHERE `+where+` AND name = ? AND excluded = 1`, append(args, name)...)
}

// Exclude switches memory off in a project, which need not exist yet, or on again.
func Exclude(w *journal.Write, name string, excluded bool) error {
	return w.Exec(`INSERT INTO projects (user_id, name, excluded) VALUES (?, ?, ?)
		ON CONFLICT (user_id, name) DO UPDATE SET excluded = ?`, w.User.ID, name, excluded, excluded)
}

// Add notes a project. If it is new, and differs from another only in case, it returns that twin's name.
func Add(w *journal.Write, name string) (twin string, err error) {
	if n, err := w.Affect(`INSERT INTO projects (user_id, name, excluded) VALUES (?, ?, 0) ON CONFLICT DO NOTHING`, w.User.ID, name); n == 0 {
		return "", err
	}
	return sqldb.Optional[string](w.Tx, `SELECT name FROM projects WHERE user_id = ? AND name <> ? AND LOWER(name) = LOWER(?) LIMIT 1`, w.User.ID, name, name)
}

// Places returns all of a user's, those that are not gone first.
func Places(tx *sqldb.Tx, user int64) ([]Place, error) {
	scan := sqldb.Fields(func(p *Place) []any { return []any{&p.Path, &p.Remote, &p.Git, &p.Gone, &p.Project} })
	return sqldb.All(tx, scan, `SELECT path, remote, git, gone, project FROM folders WHERE user_id = ? ORDER BY gone, path, remote`, user)
}

// Check refuses a place that cannot be stored.
func (p Place) Check() error {
	return cmp.Or(valid.Name("folder", p.Path, true), valid.Name("remote", p.Remote, false), valid.Name("project", p.Project, true))
}

// Save notes a place. One that is known keeps its project.
func (p Place) Save(w *journal.Write) error {
	_, err := Add(w, p.Project)
	return cmp.Or(err, w.Exec(`INSERT INTO folders (user_id, path, remote, git, gone, project) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (user_id, path, remote) DO UPDATE SET git = excluded.git, gone = excluded.gone`, w.User.ID, p.Path, p.Remote, p.Git, p.Gone, p.Project))
}

func resolve(tx *sqldb.Tx, user int64, f memory.Folder) (name string, news []Place, err error) {
	var d directory
	if d.names, err = sqldb.Column[string](tx, `SELECT name FROM projects WHERE user_id = ? ORDER BY name`, user); err == nil {
		d.places, err = Places(tx, user)
	}
	name, news = d.placesOf(f)
	return name, news, cmp.Or(err, each.Try(news, Place.Check))
}

// Of returns the name of a folder's project, or "" if it has none. If note is set
// and the user's memory is on, the folder leads there from now on.
func Of(ctx context.Context, db *sqldb.DB, o journal.Owners, f memory.Folder, note bool) (name string, err error) {
	if f.Path == "" {
		return "", nil
	}
	var news []Place
	off, err := journal.Read(ctx, db, o.Tenant, o.Name, func(tx *sqldb.Tx, user journal.User) (_ bool, err error) {
		if name, news, err = resolve(tx, user.ID, f); err != nil {
			return false, err
		}
		return journal.SwitchedOff(tx, o.Tenant, o.Name)
	})
	if err != nil || off || !note || len(news) == 0 {
		return name, err
	}
	err = journal.StepNamed(ctx, db, o.Tenant, o.Name, func(w *journal.Write) (err error) {
		if name, news, err = resolve(w.Tx, w.User.ID, f); err != nil {
			return err
		}
		return each.Try(news, func(p Place) error { return p.Save(w) })
	})
	return name, err
}

// List returns a user's projects by name, less those of which nothing is left.
func List(tx *sqldb.Tx, user journal.User) ([]memory.Project, error) {
	all, err := sqldb.All(tx, func(row sqldb.Row) (memory.Project, error) {
		var last int64
		p := memory.Project{Folders: []string{}, Remotes: []string{}}
		err := row.Scan(&p.Name, &p.Excluded, &p.Messages, &last)
		if p.Messages > 0 {
			p.Last = sqldb.JoinTime(last, 0)
		}
		return p, err
	}, `SELECT name, excluded, COALESCE(n, 0), COALESCE(latest, 0) FROM projects
		LEFT JOIN (SELECT project, COUNT(*) AS n, MAX(at) AS latest FROM messages WHERE user_id = ? AND project <> '' GROUP BY project) AS m ON project = name
		WHERE user_id = ? ORDER BY name`, user.ID, user.ID)
	if err != nil {
		return nil, err
	}
	places, err := Places(tx, user.ID)
	for _, place := range places {
		if i := slices.IndexFunc(all, func(p memory.Project) bool { return p.Name == place.Project }); i >= 0 {
			if all[i].Folders = each.AppendNew(all[i].Folders, place.Path); place.Remote != "" {
				all[i].Remotes = each.AppendNew(all[i].Remotes, place.Remote)
			}
		}
	}
	return each.Where(all, func(p memory.Project) bool { return p.Messages > 0 || p.Excluded || len(p.Folders) > 0 }), err
}

// keysPerStep is how many messages one commit moves or erases.
const keysPerStep = 1000

// SomeKeys returns the next of a project's messages to move or erase.
func SomeKeys(w *journal.Write, name string, after memory.Key) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](w.Tx, `SELECT key FROM messages WHERE user_id = ? AND key > ? AND project = ? ORDER BY key LIMIT ?`,
		w.User.ID, after, name, keysPerStep)
}

// Summaries returns the keys of a project's.
func Summaries(w *journal.Write, name string) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](w.Tx, `SELECT key FROM summaries WHERE user_id = ? AND project = ?`, w.User.ID, name)
}

// Sessions returns those in which something was said in a project.
func Sessions(tx *sqldb.Tx, user int64, name string) ([]string, error) {
	return sqldb.Column[string](tx, `SELECT DISTINCT session FROM messages WHERE user_id = ? AND project = ? AND session <> ''`, user, name)
}

// Move puts memories in another project. A sleep that is under way is not saved, since it knows them by their old one.
func Move(w *journal.Write, keys []memory.Key, to string) error {
	return cmp.Or(each.Try([]string{"messages", "encodings", "edges", "summaries"}, func(table string) error {
		return w.ExecOf(`UPDATE `+table+` SET project = ?`, keys, to)
	}), w.Touch(keys...), w.MarkErasure())
}

// Redirect has a project's folders lead to another, which is excluded if either was, and drops its name.
func Redirect(w *journal.Write, from, to string) error {
	excluded, err := Excluded(w.Tx, w.User.Owner(), from)
	if err == nil {
		_, err = Add(w, to)
	}
	if err == nil && excluded {
		err = Exclude(w, to, true)
	}
	return cmp.Or(err,
		w.Exec(`UPDATE folders SET project = ? WHERE user_id = ? AND project = ?`, to, w.User.ID, from),
		w.Exec(`DELETE FROM projects WHERE user_id = ? AND name = ?`, w.User.ID, from))
}

// Drop erases a project's name and folders, unless they are needed to keep it excluded.
func Drop(w *journal.Write, name string) error {
	if n, err := w.Affect(`DELETE FROM projects WHERE user_id = ? AND name = ? AND excluded = 0`, w.User.ID, name); n == 0 {
		return err
	}
	return cmp.Or(w.Exec(`DELETE FROM folders WHERE user_id = ? AND project = ?`, w.User.ID, name), sqldb.NoteErasure(w.Tx))
}
