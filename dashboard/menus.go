package dashboard

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

const listedUsers = 200

// menus are whose memories a page shows, and who else's it could.
type menus struct {
	User  string
	Users memory.Page[string]
	// Project is blank for all of them.
	Project  string
	Projects []memory.Project
	// List is the page that a choice in a menu leads to, and filters are kept on the way.
	List    string
	filters url.Values
}

// lists names, for each page that shows one memory, the page that lists its like.
var lists = map[string]string{"message": "memories", "fact": "facts", "forget": "memories"}

func menusAt(path string, r *http.Request) menus {
	m := menus{List: cmp.Or(lists[path], strings.TrimSuffix(path, "{$}")), filters: r.URL.Query()}
	for _, name := range []string{"id", "cursor", "page", "done", "store", "back"} {
		m.filters.Del(name)
	}
	return m
}

func (v *visit) fillMenus() (err error) {
	if v.Users, err = v.engine.Users(v.ctx, memory.Paging{Limit: listedUsers}); err != nil {
		return err
	}
	if v.User = v.Param("user"); v.User == "" && len(v.Users.Items) > 0 {
		v.User = v.Users.Items[0]
	}
	if v.User == "" || v.Section == "Demo" {
		return nil
	}
	projects, err := v.engine.Projects(v.ctx, memory.Owner{User: v.User})
	v.Project, v.Projects = v.Param("project"), projects.Items
	return err
}

// Switch returns the address of the page in view, for another user or project.
func (v *visit) Switch(user, project string) string {
	var pairs []string
	for name := range v.filters {
		pairs = append(pairs, name, v.filters.Get(name))
	}
	return v.Link(v.List, append(pairs, "user", user, "project", project)...)
}

// sees reports whether the memories of a project are in view. Those of none always are.
func (v *visit) sees(project string) bool {
	return memory.Filter{Project: v.Project, AllProjects: v.Project == ""}.Sees(project)
}
