package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

const (
	// shownValues bounds the facts of one attribute, until it is asked for by itself.
	shownValues = 4
	shownRules  = 10
)

// A theme is a card of the profile. An attribute that none names goes in the last.
type theme struct {
	Name       string
	attributes []memory.Attribute
}

var themes = []theme{
	{"Identity", []memory.Attribute{"name", "age", "birthday", "gender", "origin", "language", "belief"}},
	{"Home and contact", []memory.Attribute{"home", "address", "housing", "phone", "email", "identifier"}},
	{"People and pets", []memory.Attribute{"partner", "child", "relative", "pet", "friend", "colleague"}},
	{"Work and money", []memory.Attribute{"occupation", "employer", "work", "education", "skill", "income", "money"}},
	{"Health", []memory.Attribute{"allergy", "health", "medication", "diet", "body"}},
	{"Tastes and habits", []memory.Attribute{"hobby", "routine", "favourite", "taste"}},
	{"Plans and events", []memory.Attribute{"goal", "project", "appointment", "trip", "milestone", "status"}},
	{"Belongings and services", []memory.Attribute{"vehicle", "device", "possession", "subscription", "provider"}},
	{"Ways of working", []memory.Attribute{"style", "conduct", "tool", "convention", "decision", "setup"}},
	{"Anything else", nil},
}

// rules stands in the place of an attribute for the facts that are rules, whatever they are about.
const rules memory.Attribute = "rules"

type profileView struct {
	Advice   string
	Requests []memory.ForgetRequest
	Doubts   []memory.Doubt
	Rules    *shelf
	Themes   []themeView
	// Only is set in place of all else if one attribute was asked for.
	Only *shelf
}

type themeView struct {
	Name    string
	Shelves []*shelf
}

// A shelf is some of the facts of one attribute.
type shelf struct {
	Attribute memory.Attribute
	Facts     []memory.Fact
	Total     int
	// Next is the address of more of them, if there are any.
	Next string
}

// sure is the confidence below which a fact is marked as unsure.
const sure = 0.8

// Unsure reports whether the reader hesitated over a fact, and nobody has vouched for it.
func (*visit) Unsure(f memory.Fact) bool { return f.Confidence < sure && !f.Pinned }

// shelve sorts facts by attribute. Within each, the pinned come first, then needs of the body, then the sure, and else the newest.
func (v *visit) shelve(facts []memory.Fact) map[memory.Attribute]*shelf {
	rank := func(f memory.Fact) int {
		return slices.Index([]bool{f.Pinned, f.Rule.Vital(), !v.Unsure(f) && f.About == f.Subject, !v.Unsure(f), true}, true)
	}
	slices.SortStableFunc(facts, func(a, b memory.Fact) int { return cmp.Or(rank(a)-rank(b), b.ValidFrom.Compare(a.ValidFrom)) })
	shelves := map[memory.Attribute]*shelf{}
	for _, f := range facts {
		attribute := f.Attribute
		if f.Kind == memory.FactRule {
			attribute = rules
		}
		s := cmp.Or(shelves[attribute], &shelf{Attribute: attribute})
		s.Facts, s.Total, shelves[attribute] = append(s.Facts, f), s.Total+1, s
	}
	return shelves
}

// cut keeps n of a shelf's facts, from a place on. A nil shelf stays nil.
func (s *shelf) cut(v *visit, from, n int) *shelf {
	if s == nil {
		return nil
	}
	if from = min(max(from, 0), s.Total); from+n < s.Total {
		next := from + n
		if v.Param("attribute") == "" {
			next = 0
		}
		s.Next = v.Link("", "attribute", string(s.Attribute), "cursor", place(next))
	}
	s.Facts = s.Facts[from:min(from+n, s.Total)]
	return s
}

func place(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func profilePage(v *visit) (_ any, err error) {
	q := memory.FactQuery{User: v.User, Project: v.Project, AllProjects: v.Project == ""}
	facts, err := v.engine.AllFacts(v.ctx, q)
	if err != nil {
		return nil, err
	}
	shelves := v.shelve(facts)
	if attribute := memory.Attribute(v.Param("attribute")); attribute != "" {
		from, err := v.number("cursor")
		if shelves[attribute] == nil {
			return redirect(v.Link("", "done", v.Param("done"))), nil
		}
		return profileView{Only: shelves[attribute].cut(v, from, pageSize)}, err
	}
	view := profileView{Rules: shelves[rules].cut(v, 0, shownRules)}
	if view.Advice, err = v.engine.LanguageAdvice(v.ctx, memory.Scope{User: v.User}); err != nil {
		return nil, err
	}
	delete(shelves, rules)
	for _, t := range themes {
		attributes := t.attributes
		if attributes == nil {
			attributes = slices.Sorted(maps.Keys(shelves))
		}
		if found := each.Found(attributes, shelves); len(found) > 0 {
			view.Themes = append(view.Themes, themeView{t.Name, each.Map(found, func(s *shelf) *shelf {
				delete(shelves, s.Attribute)
				return s.cut(v, 0, shownValues)
			})})
		}
	}
	if view.Requests, err = v.engine.ForgetRequests(v.ctx, memory.Owner{User: v.User}); err != nil {
		return nil, err
	}
	doubts, err := v.engine.Doubts(v.ctx, memory.DoubtQuery{User: v.User, Project: q.Project, AllProjects: q.AllProjects, Limit: shownDoubts})
	// A slight doubt is worth a question here only between sure facts of one attribute. The facts page shows the others.
	view.Doubts = each.Where(doubts.Items, func(d memory.Doubt) bool {
		return d.Score >= 1.0/3 || d.Earlier.Attribute == d.Later.Attribute && !v.Unsure(d.Later)
	})
	return view, err
}
