package exchange

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/projects"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

func exportFolders(x *exporting) ([]projects.Place, error) { return projects.Places(x.tx, x.user.ID) }

func checkFolder(e *Store, p *projects.Place) error {
	return cmp.Or(p.Check(), e.Redactor.Name("project", p.Project), e.Redactor.Name("remote", p.Remote))
}

func restoreFolder(r *restoring, p projects.Place) error { return p.Save(r.w) }

func exportExclusions(x *exporting) ([]string, error) { return projects.Names(x.tx, x.user.ID, true) }

func checkExclusion(e *Store, name *string) error {
	return cmp.Or(valid.Name("project", *name, true), e.Redactor.Name("project", *name))
}

func restoreExclusion(r *restoring, name string) error { return projects.Exclude(r.w, name, true) }

// A visit is a user's working in a folder.
type visit struct {
	user string
	memory.Folder
}

// projectOf names the project of a folder in a history.
func (p *importPass) projectOf(ctx context.Context, v visit) (name string, err error) {
	name, known := p.projects[v]
	if !known {
		name, err = projects.Of(ctx, p.DB, journal.Owners{Tenant: p.Tenant, Name: v.user}, v.Folder, p.storing)
		p.projects[v] = name
		p.warnOfNamesake(v, name)
	}
	return name, err
}

// warnOfNamesake tells when a folder shares a project with another of the import's for its name alone.
func (p *importPass) warnOfNamesake(v visit, name string) {
	for other, project := range p.projects {
		if project == name && other.user == v.user && (other.Gone || v.Gone) && other.Remote+v.Remote == "" &&
			!strings.EqualFold(other.Path, v.Path) && strings.EqualFold(path.Base(other.Path), path.Base(v.Path)) {
			p.result.Warnings = each.AppendNew(p.result.Warnings, fmt.Sprintf("several folders are named %q, and since not all still exist they count as one project; "+
				"to keep one apart, import its history alone and rename its project before importing the rest", name))
		}
	}
}
