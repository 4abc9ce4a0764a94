package projects

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

// A Place is a folder that leads to a project.
type Place struct {
	memory.Folder
	Project string `json:"project"`
}

// A directory is all of a user's projects and places. Paths and names are
// compared without case, as most desktops' file systems do.
type directory struct {
	names  []string
	places []Place
}

// placesOf returns the project of a folder, and the places that are to be noted for it.
func (d directory) placesOf(f memory.Folder) (project string, news []Place) {
	if !f.Top && f.Remote == "" {
		if holder, found := d.holder(f); found && (f.Gone || !holder.Gone || !strings.EqualFold(holder.Path, f.Path)) {
			return holder.Project, nil
		}
	}
	project = d.projectOf(f)
	for _, dir := range []string{f.Path, f.Worktree} {
		p := Place{memory.Folder{Path: dir, Remote: f.Remote, Git: f.Git, Gone: f.Gone && f.Remote == ""}, project}
		if dir != "" && !slices.Contains(d.places, p) {
			news = append(news, p)
		}
	}
	return project, news
}

// holder returns the nearest place that f is, or lies in. A repository is never
// part of a plain folder's project, and the temporary folder holds no other.
func (d directory) holder(f memory.Folder) (Place, bool) {
	for dir := f.Path; dir != path.Dir(dir) && (dir == f.Path || dir != filepath.ToSlash(filepath.Clean(os.TempDir()))); dir = path.Dir(dir) {
		if p, found := d.find(func(p Place) bool { return strings.EqualFold(p.Path, dir) && (dir == f.Path || p.Git || !f.Git) }); found {
			return p, true
		}
	}
	return Place{}, false
}

func (d directory) projectOf(f memory.Folder) string {
	name := path.Base(f.Path)
	here := func(p Place) bool { return strings.EqualFold(p.Path, f.Path) }
	// A repository may have gained its remote since.
	if p, found := d.find(func(p Place) bool { return here(p) && p.Remote == f.Remote }, func(p Place) bool {
		return here(p) && f.Remote != "" && p.Remote == "" && !d.has(func(q Place) bool { return here(q) && q.Remote != "" })
	}); found {
		return p.Project
	}
	// What was stored under a folder's name, before any folder was noted, stays with the first that has it.
	namesake, exists := d.spelling(name)
	if exists && !d.has(func(p Place) bool { return p.Project == namesake }) {
		return namesake
	}
	if p, found := d.find(func(p Place) bool { return f.Remote != "" && p.Remote == f.Remote }); found {
		return p.Project
	}
	// A folder that is gone can be told only by its name.
	if exists && (f.Gone && f.Remote == "" || !d.has(func(p Place) bool { return p.Project == namesake && !p.Gone })) {
		return namesake
	}
	return d.freeName(f)
}

// freeName returns the folder's own name, or else one that tells it from its namesake.
func (d directory) freeName(f memory.Folder) string {
	name, whole := path.Base(f.Path), f.Path
	if f.Remote != "" {
		whole = f.Remote
	}
	qualified := strings.TrimLeft(path.Join(path.Base(path.Dir(whole)), path.Base(whole)), "/")
	for n := 1; ; n++ {
		if _, taken := d.spelling(name); !taken {
			return name
		}
		if name = qualified; n > 1 {
			name += "-" + strconv.Itoa(n)
		}
	}
}

// find returns the first place that passes the first test that any passes.
func (d directory) find(tests ...func(Place) bool) (Place, bool) {
	for _, test := range tests {
		if i := slices.IndexFunc(d.places, test); i >= 0 {
			return d.places[i], true
		}
	}
	return Place{}, false
}

func (d directory) has(test func(Place) bool) bool { return slices.ContainsFunc(d.places, test) }

// spelling returns the name of the project that name is, or differs from only in case.
func (d directory) spelling(name string) (string, bool) {
	i := slices.IndexFunc(d.names, func(other string) bool { return strings.EqualFold(other, name) })
	if i < 0 || slices.Contains(d.names, name) {
		return name, i >= 0
	}
	return d.names[i], true
}
