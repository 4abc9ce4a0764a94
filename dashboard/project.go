package dashboard

import (
	"cmp"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// shownWork bounds a project's fixes, and its handoffs.
const shownWork = 10

type projectView struct {
	memory.Project
	// Rules and Facts are the project's own. Shared counts the rules that hold in every project.
	Rules, Facts []memory.Fact
	Shared       int
	// More counts its facts that are not shown.
	More     int
	Commands []memory.Command
	Fixes    []memory.Fix
	Handoffs []memory.Handoff
}

// projectPage shows the chosen project. With none chosen, its template lists them.
func projectPage(v *visit) (any, error) {
	if v.Project == "" {
		return projectView{}, nil
	}
	i := slices.IndexFunc(v.Projects, func(p memory.Project) bool { return p.Name == v.Project })
	if i < 0 {
		return nil, memory.Errorf(memory.ErrNotFound, "project", "this user has no project %.80q; choose one from the menu", v.Project)
	}
	q := memory.WorkQuery{User: v.User, Project: v.Project}
	facts, noFacts := v.engine.AllFacts(v.ctx, memory.FactQuery{User: v.User, Project: v.Project})
	commands, noCommands := v.engine.Commands(v.ctx, q)
	fixes, noFixes := v.engine.Fixes(v.ctx, q)
	q.Limit = shownWork
	handoffs, noHandoffs := v.engine.Handoffs(v.ctx, q)
	if err := cmp.Or(noFacts, noCommands, noFixes, noHandoffs); err != nil {
		return nil, err
	}
	slices.Reverse(facts)
	own := each.Where(facts, func(f memory.Fact) bool { return f.Project != "" && f.Kind != memory.FactRule })
	return projectView{
		Project: v.Projects[i],
		Rules:   each.Where(facts, func(f memory.Fact) bool { return f.Project != "" && f.Kind == memory.FactRule }),
		Shared:  each.Count(facts, func(f memory.Fact) bool { return f.Project == "" && f.Kind == memory.FactRule }),
		Facts:   first(own, shownWork), More: max(0, len(own)-shownWork),
		Commands: commands.Items, Fixes: first(fixes.Items, shownWork), Handoffs: handoffs.Items,
	}, nil
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }
