package projects

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

func TestFoldersFindTheirProjects(t *testing.T) {
	repo := func(path, remote string) memory.Folder {
		return memory.Folder{Path: path, Remote: remote, Git: true, Top: true}
	}
	plain := func(path string) memory.Folder { return memory.Folder{Path: path} }
	gone := func(path string) memory.Folder { return memory.Folder{Path: path, Git: true, Gone: true} }
	linked, temporary := repo("/c/shop", ""), filepath.ToSlash(filepath.Clean(os.TempDir()))
	linked.Worktree = "/c/fix"
	for name, c := range map[string]struct {
		stored  []string
		folders []memory.Folder
		want    []string
	}{
		"two remotes of one name":    {nil, []memory.Folder{repo("/a/api", "h/acme/api"), repo("/b/api", "h/birch/api"), repo("/a/api", "h/acme/api")}, []string{"api", "birch/api", "api"}},
		"two roots of one name":      {nil, []memory.Folder{plain("/a/api"), plain("/b/api"), plain("/c/b/api")}, []string{"api", "b/api", "b/api-2"}},
		"two clones":                 {nil, []memory.Folder{repo("/a/api", "h/acme/api"), repo("/b/copy", "h/acme/api")}, []string{"api", "api"}},
		"a remote is added":          {nil, []memory.Folder{plain("/a/api"), repo("/a/api", "h/acme/api"), repo("/b/copy", "h/acme/api")}, []string{"api", "api", "api"}},
		"a path is used again":       {nil, []memory.Folder{plain("/work"), repo("/work", "h/acme/api"), repo("/work", "h/birch/web")}, []string{"work", "work", "birch/web"}},
		"below a plain folder":       {nil, []memory.Folder{plain("/c"), plain("/c/sub/x"), repo("/c/shop", ""), gone("/c/wiki")}, []string{"c", "c", "shop", "wiki"}},
		"below the temporary folder": {[]string{"t"}, []memory.Folder{plain(temporary), plain(temporary + "/try")}, []string{filepath.Base(temporary), "try"}},
		"another case":               {[]string{"Ledger"}, []memory.Folder{plain("/c/ledger"), plain("/c/LEDGER")}, []string{"Ledger", "Ledger"}},
		"a deleted worktree":         {nil, []memory.Folder{linked, gone("/c/fix/web")}, []string{"shop", "shop"}},
		"deleted clones":             {nil, []memory.Folder{gone("/a/api"), gone("/b/api"), repo("/c/api", "h/acme/api"), repo("/d/api", "")}, []string{"api", "api", "api", "d/api"}},
		"a store from before":        {[]string{"api", "copy"}, []memory.Folder{repo("/a/api", "h/acme/api"), repo("/b/copy", "h/acme/api")}, []string{"api", "copy"}},
	} {
		d := directory{names: c.stored}
		got := each.Map(c.folders, func(f memory.Folder) string {
			project, news := d.placesOf(f)
			d.names, d.places = each.AppendNew(d.names, project), append(news, d.places...)
			if again, more := d.placesOf(f); again != project || len(more) > 0 {
				t.Errorf("%s: %s is %s, and then %s with %v", name, f.Path, project, again, more)
			}
			return project
		})
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
