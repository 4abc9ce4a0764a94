package exchange

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/pages"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// The pages of a Markdown export.
const (
	profilePage    = "profile"
	rulesPage      = "rules"
	summariesPage  = "summaries"
	proceduresPage = "procedures"
)

const factsHelp = "Edit a line to correct it, add one to assert it, or delete one to retract it. Then run remrag import on this folder."

// A factHeading titles the facts of one kind.
type factHeading struct {
	title string
	kind  memory.FactKind
	rule  memory.RuleKind
}

func factHeadings() []factHeading {
	return []factHeading{
		{"Facts", memory.FactProfile, ""},
		{"Preferences", memory.FactPreference, ""},
		{"Goals", memory.FactGoal, ""},
		{"Decisions", memory.FactDecision, ""},
		{"Safety", memory.FactRule, memory.RuleSafety},
		{"Access", memory.FactRule, memory.RuleAccess},
		{"Diet", memory.FactRule, memory.RuleDiet},
		{"Prohibitions", memory.FactRule, memory.RuleProhibition},
		{"Instructions", memory.FactRule, memory.RuleInstruction},
	}
}

// Pages returns a user's profile, rules, summaries and procedures as Markdown files, by name.
func (s *Store) Pages(ctx context.Context, name string) (map[string][]byte, error) {
	facts, err := s.allFacts(ctx, name)
	if err != nil {
		return nil, err
	}
	procedures, err := s.procedureGroups(ctx, name)
	if err != nil {
		return nil, err
	}
	summaries, err := s.summaryGroups(ctx, name)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, page := range []pages.Page{
		{Name: profilePage, Title: "Profile", Help: factsHelp, Groups: factGroups(facts, false)},
		{Name: rulesPage, Title: "Rules", Help: factsHelp, Groups: factGroups(facts, true)},
		{Name: summariesPage, Title: "Summaries", Groups: summaries,
			Help: "Edit a line to correct the message that it quotes, or add one to assert it. Then run remrag import on this folder."},
		{Name: proceduresPage, Title: "Procedures", Groups: procedures,
			Help: "Change the steps, or add a heading with two or more. Then run remrag import on this folder."},
	} {
		files[page.Name+".md"] = pages.Write(page, name)
	}
	return files, nil
}

// inEachProject gathers what list gives for no project, and then for each of a user's in turn.
func inEachProject[T any](ctx context.Context, s *Store, name string, list func(project string) ([]T, error)) ([]T, error) {
	projects, err := journal.Read(ctx, s.DB, s.Tenant, name, func(tx *sqldb.Tx, user journal.User) ([]string, error) {
		return episodic.Projects(tx, user.ID)
	})
	if err != nil {
		return nil, err
	}
	lists, err := each.TryMap(append([]string{""}, projects...), list)
	return slices.Concat(lists...), err
}

// allFacts returns a user's facts of every project, past ones too.
func (s *Store) allFacts(ctx context.Context, name string) ([]memory.Fact, error) {
	return inEachProject(ctx, s, name, func(project string) ([]memory.Fact, error) {
		facts, err := each.Page(func(paging memory.Paging) (memory.Page[memory.Fact], error) {
			return s.Facts(ctx, memory.FactQuery{User: name, Project: project, History: true, Paging: paging})
		})
		return slices.DeleteFunc(facts, func(f memory.Fact) bool { return f.Project != project }), err
	})
}

func factGroups(facts []memory.Fact, rules bool) (groups []pages.Group) {
	type place struct {
		project, speaker string
		heading          int
	}
	headings, items := factHeadings(), map[place][]pages.Item{}
	for _, f := range facts {
		at := place{f.Project, f.Subject, slices.IndexFunc(headings, func(h factHeading) bool { return h.kind == f.Kind && h.rule == f.Rule })}
		if f.Subject == string(memory.RoleUser) {
			at.speaker = ""
		}
		if f.Status == memory.FactCurrent && rules == (f.Kind == memory.FactRule) {
			items[at] = append(items[at], pages.Item{ID: f.ID, Text: f.Text})
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(items), func(a, b place) int {
		return cmp.Or(strings.Compare(a.project, b.project), strings.Compare(a.speaker, b.speaker), a.heading-b.heading)
	}) {
		heading := pages.Heading{Title: headings[max(0, at.heading)].title, Project: at.project, Speaker: at.speaker}
		groups = append(groups, pages.Group{Heading: heading, Items: items[at]})
	}
	return groups
}

func (s *Store) procedureGroups(ctx context.Context, name string) ([]pages.Group, error) {
	return inEachProject(ctx, s, name, func(project string) (groups []pages.Group, err error) {
		page, err := s.Procedures(ctx, memory.ProcedureQuery{User: name, Project: project})
		for _, p := range page.Items {
			g := pages.Group{Heading: pages.Heading{Title: p.Name, Project: p.Project}, ID: p.ID}
			for _, step := range p.Steps {
				if step.Optional {
					step.Name += " (optional)"
				}
				g.Items = append(g.Items, pages.Item{Text: step.Name})
			}
			if p.Project == project {
				groups = append(groups, g)
			}
		}
		slices.SortFunc(groups, compareGroups)
		return groups, err
	})
}

func (s *Store) summaryGroups(ctx context.Context, name string) (groups []pages.Group, err error) {
	err = s.read(ctx, name, func(tx *sqldb.Tx, user journal.User) error {
		summaries, err := semantic.Summaries(tx, user)
		slices.SortFunc(summaries, func(a, b semantic.Summary) int { return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.ID, b.ID)) })
		for _, s := range summaries {
			if err == nil && s.Indexed() {
				g := pages.Group{Heading: pages.Heading{Title: s.Title, Project: s.Project}}
				g.Items, err = summaryItems(tx, user, s)
				groups = append(groups, g)
			}
		}
		return err
	})
	slices.SortStableFunc(groups, compareGroups)
	return groups, err
}

// summaryItems gives each quotation an id that says where it stands in its
// message, since the summary itself may be rewritten before the page comes back.
func summaryItems(tx *sqldb.Tx, user journal.User, s semantic.Summary) (items []pages.Item, err error) {
	if s.Inferred {
		for n, sentence := range text.Sentences(s.Text) {
			items = append(items, pages.Item{ID: fmt.Sprintf("%s.%d", s.ID, n), Text: s.Text[sentence.Start:sentence.End]})
		}
		return items, nil
	}
	for n, q := range s.Quotes {
		sources, err := episodic.Get(tx, user, q.Source)
		if err != nil {
			return nil, err
		}
		item := pages.Item{ID: fmt.Sprintf("%s.%d", s.ID, n), Text: q.Text}
		for _, source := range sources {
			if start := strings.Index(source.Text, q.Text); start >= 0 {
				item.ID = fmt.Sprintf("%s.%d-%d", source.Ref, start, start+len(q.Text))
			}
		}
		items = append(items, item)
	}
	return items, nil
}

func compareGroups(a, b pages.Group) int {
	return cmp.Or(strings.Compare(a.Project, b.Project), strings.Compare(a.Title, b.Title), strings.Compare(a.ID, b.ID))
}
