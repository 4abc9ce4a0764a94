package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/project"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/projects"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// ProjectAt returns the name of the project that a folder of this machine belongs to, or "" if it is none.
// A blank dir is the process's own. The folder is noted, so that it is still known once it is gone.
func (e *Engine) ProjectAt(ctx context.Context, user, dir string) (string, error) {
	if err := cmp.Or(e.mayRead(user), e.redactor.Name("user", user)); err != nil {
		return "", err
	}
	return projects.Of(ctx, e.db, journal.Owners{Tenant: e.access.Tenant, Name: user}, project.At(dir), !e.access.ReadOnly)
}

// Projects lists a user's projects by name.
func (e *Engine) Projects(ctx context.Context, owner memory.Owner) (memory.Page[memory.Project], error) {
	return readPage(ctx, e, owner.User, projects.List)
}

// ProjectExcluded reports whether memory is off in a project.
func (e *Engine) ProjectExcluded(ctx context.Context, ref memory.ProjectRef) (bool, error) {
	return read(ctx, e, ref.User, func(tx *sqldb.Tx, user journal.User) (bool, error) {
		return projects.Excluded(tx, user.Owner(), ref.Project)
	})
}

// findProject returns a project of a user whom this view may change. field is the one that names it.
func (e *Engine) findProject(ctx context.Context, user, field, name string) (p memory.Project, err error) {
	if err := cmp.Or(e.mayWrite(user), valid.Name(field, name, true), e.redactor.Name(field, name)); err != nil {
		return p, err
	}
	all, err := read(ctx, e, user, projects.List)
	if i := slices.IndexFunc(all, func(p memory.Project) bool { return p.Name == name }); i >= 0 {
		return all[i], err
	}
	return p, cmp.Or(err, memory.Errorf(memory.ErrNotFound, field, "%.80q has no project %.80q; list the projects to see their names", user, name))
}

// ExcludeProject switches memory off in a project, which need not exist yet, or on again. While it is off,
// its messages are accepted and dropped, and nothing is recalled in it or from it. What was stored before stays.
func (e *Engine) ExcludeProject(ctx context.Context, x memory.Exclusion) (memory.Exclusion, error) {
	if x.Excluded == nil {
		return x, valid.Errorf("excluded", "it is missing; give true or false")
	}
	_, err := e.findProject(ctx, x.User, "project", x.Project)
	if *x.Excluded {
		err = sqldb.IgnoreMissing(err)
	}
	if err != nil {
		return x, err
	}
	return x, e.write(ctx, x.User, func(w *journal.Write) error { return projects.Exclude(w, x.Project, *x.Excluded) })
}

// RenameProject gives a project a name that no other has. Its folders follow it.
// If it is interrupted, [Engine.MergeProject] finishes it.
func (e *Engine) RenameProject(ctx context.Context, m memory.ProjectMove) (memory.Project, error) {
	if _, err := e.findProject(ctx, m.User, "to", m.To); sqldb.IgnoreMissing(err) != nil || err == nil {
		return memory.Project{}, cmp.Or(err, memory.Errorf(memory.ErrConflict, "to", "%.80q is a project already; choose another name, or merge the two", m.To))
	}
	return e.moveProject(ctx, m, false)
}

// MergeProject moves a project's memories and folders into another, and works out
// anew which of their facts replace which. An interrupted merge is finished by another.
func (e *Engine) MergeProject(ctx context.Context, m memory.ProjectMove) (memory.Project, error) {
	if _, err := e.findProject(ctx, m.User, "to", m.To); err != nil || m.To == m.Project {
		return memory.Project{}, cmp.Or(err, valid.Errorf("to", "both names are %.80q; give two projects", m.To))
	}
	return e.moveProject(ctx, m, true)
}

func (e *Engine) moveProject(ctx context.Context, m memory.ProjectMove, reread bool) (memory.Project, error) {
	if _, err := e.findProject(ctx, m.User, "project", m.Project); err != nil {
		return memory.Project{}, err
	}
	var user journal.User
	var stating []memory.Key
	err := e.eachPart(ctx, m.ProjectRef, func(w *journal.Write, keys []memory.Key) error {
		_, err := projects.Add(w, m.To)
		if err = cmp.Or(err, projects.Move(w, keys, m.To)); err != nil {
			return err
		}
		claimed, err := semantic.MoveClaims(w, keys)
		if err != nil || !reread {
			return err
		}
		stating = append(stating, claimed...)
		return e.encoder.Outdate(w, claimed)
	}, func(w *journal.Write) error {
		user = w.User
		summaries, err := projects.Summaries(w, m.Project)
		return cmp.Or(err, projects.Move(w, summaries, m.To), projects.Redirect(w, m.Project, m.To))
	})
	if err != nil {
		return memory.Project{}, err
	}
	e.tasks.Warn(ctx, "compare the facts of two merged projects, which is left for later", e.encoder.RereadNow(ctx, user.ID, stating))
	_, err = e.servers.Deliver(ctx, user.ID)
	e.tasks.Warn(ctx, "bring a server up to date", err)
	return e.findProject(ctx, m.User, "to", m.To)
}

// eachPart calls fn with a project's messages, in commits that keep nobody waiting long. It calls last in the commit that finds no more.
func (e *Engine) eachPart(ctx context.Context, ref memory.ProjectRef, fn func(*journal.Write, []memory.Key) error, last func(*journal.Write) error) error {
	// An interrupted batch would bring messages back.
	err := e.finishBatches(ctx)
	for keys := []memory.Key{0}; len(keys) > 0 && err == nil; {
		after := keys[len(keys)-1]
		err = e.write(ctx, ref.User, func(w *journal.Write) (err error) {
			if keys, err = projects.SomeKeys(w, ref.Project, after); err != nil {
				return err
			}
			if len(keys) == 0 {
				return last(w)
			}
			return fn(w, keys)
		})
	}
	return err
}

// ForgetProject is [Engine.Forget] for all of a project: its messages, its sessions'
// working memory and checkpoints, and its name and folders unless it is excluded.
func (e *Engine) ForgetProject(ctx context.Context, ref memory.ProjectRef) (memory.Erased, error) {
	erased := memory.Erased{IDs: []string{}, Pending: []string{}}
	if _, err := e.findProject(ctx, ref.User, "project", ref.Project); err != nil {
		return erased, err
	}
	sessions, err := read(ctx, e, ref.User, func(tx *sqldb.Tx, user journal.User) ([]string, error) {
		return projects.Sessions(tx, user.ID, ref.Project)
	})
	sessions = append(sessions, project.Session(ref.Project))
	err = cmp.Or(err, each.Try(sessions, func(session string) error {
		_, err := e.ClearSession(ctx, memory.SessionRef{User: ref.User, Session: session})
		return err
	}), e.write(ctx, ref.User, func(w *journal.Write) error {
		checkpoints, err := working.Checkpoints(w.Tx, w.User.ID)
		return cmp.Or(err, each.Try(checkpoints, func(c memory.Checkpoint) (err error) {
			if slices.Contains(sessions, c.Session) {
				_, err = working.EraseCheckpoint(w.Tx, w.User.ID, c.ID)
			}
			return err
		}))
	}))
	if err != nil {
		return erased, err
	}
	var user journal.User
	err = e.eachPart(ctx, ref, func(w *journal.Write, keys []memory.Key) error {
		erased.Erased += len(keys)
		return e.encoder.EraseMessages(w, keys)
	}, func(w *journal.Write) error {
		user = w.User
		return cmp.Or(e.encoder.EraseMessages(w, nil), projects.Drop(w, ref.Project))
	})
	if err == nil {
		e.finishErasing(ctx, user, false, &erased)
	}
	return erased, err
}

// admit returns those of a user's positions whose projects are not excluded, and notes the projects.
func (in *intake) admit(w *journal.Write, positions []int) ([]int, error) {
	excluded := map[string]bool{}
	for _, name := range each.Distinct(each.Map(positions, func(i int) string { return in.messages[i].Project })) {
		if name == "" {
			continue
		}
		twin, err := projects.Add(w, name)
		if err == nil {
			excluded[name], err = projects.Excluded(w.Tx, w.User.Owner(), name)
		}
		switch {
		case err != nil:
			return nil, err
		case excluded[name]:
			in.warn("not stored: the project %.80q is excluded", name)
		case twin != "":
			in.warn("the new project %.80q differs from %.80q only in case; if they are one, merge them", name, twin)
		}
	}
	admitted := each.Where(positions, func(i int) bool { return !excluded[in.messages[i].Project] })
	in.receipt.Skipped += len(positions) - len(admitted)
	return admitted, nil
}
