package dashboard

import (
	"slices"

	"github.com/rem-rag/remrag/memory"
)

const (
	shownSources = 5
	shownDoubts  = 5
	// shownVersions bounds a timeline, around the fact that was asked for.
	shownVersions = 50
)

type factsView struct {
	memory.Page[memory.Fact]
	Doubts []memory.Doubt
}

func factsPage(v *visit) (any, error) {
	q := memory.FactQuery{
		User: v.User, Project: v.Project, AllProjects: v.Project == "", Kind: memory.FactKind(v.Param("kind")), History: v.Param("history") != "", Paging: v.paging(),
	}
	facts, err := v.engine.Facts(v.ctx, q)
	if err != nil || q.Cursor != "" {
		return factsView{Page: facts}, err
	}
	doubts, err := v.engine.Doubts(v.ctx, memory.DoubtQuery{User: v.User, Project: q.Project, AllProjects: q.AllProjects, Limit: shownDoubts})
	return factsView{facts, doubts.Items}, err
}

type factView struct {
	memory.Fact
	Timeline []version
	// Hidden counts the versions that are too far from this one to be shown.
	Hidden int
}

// A version is a fact in a timeline, with the messages that say it.
type version struct {
	memory.Fact
	Said []mention
	// Request is set if it is no fact, but asked for those before it to be forgotten.
	Request bool
}

func factPage(v *visit) (any, error) {
	item := v.item(v.Param("id"))
	fact, err := v.engine.Fact(v.ctx, item)
	if err != nil {
		return nil, err
	}
	timeline, err := v.engine.Timeline(v.ctx, item)
	if err != nil {
		return nil, err
	}
	versions := timeline.Items
	if i := slices.IndexFunc(versions, func(f memory.Fact) bool { return f.ID == fact.ID }); i >= 0 {
		versions = versions[max(0, i-shownVersions/2):min(len(versions), i+shownVersions/2)]
	}
	view := factView{Fact: fact, Hidden: len(timeline.Items) - len(versions)}
	for _, f := range versions {
		said, err := v.sources(f.Sources, shownSources)
		if err != nil {
			return nil, err
		}
		request := slices.ContainsFunc(versions, func(hidden memory.Fact) bool { return hidden.HiddenBy == f.Sources[0] })
		view.Timeline = append(view.Timeline, version{f, said, request})
	}
	return view, nil
}

// Here returns the address to which the page in view sends a form about a fact.
func (v *visit) Here(id string, pairs ...string) string {
	page := v.List
	if v.Template == "fact" {
		page = "fact"
	}
	return v.Link(page, append(pairs, "id", id, "attribute", v.Param("attribute"))...)
}

// changeFacts acts on a form about a fact, and goes back to the page that it is on.
func changeFacts(page loader) loader {
	return func(v *visit) (any, error) {
		fact, err := v.changeFact(v.item(v.Param("id")))
		if err != nil {
			return v.again(page, err)
		}
		done := v.Param("action")
		if done == "correct" && fact.ID == v.Param("id") {
			done = "unchanged"
		}
		if v.Template != "fact" {
			fact.ID = ""
		}
		return redirect(v.Here(fact.ID, "done", done)), nil
	}
}

func (v *visit) changeFact(item memory.Item) (memory.Fact, error) {
	switch action := v.Param("action"); action {
	case "add":
		return v.engine.AssertFact(v.ctx, memory.Assertion{User: v.User, Project: v.Project, Text: v.text(), Kind: memory.FactKind(v.Param("kind"))})
	case "correct":
		return v.engine.CorrectFact(v.ctx, memory.FactCorrection{Item: item, Text: v.text()})
	case "pin":
		return v.engine.PinFact(v.ctx, item)
	case "unpin":
		return v.engine.UnpinFact(v.ctx, item)
	case "retract":
		return v.engine.RetractFact(v.ctx, item)
	case "restore":
		return v.engine.RestoreFact(v.ctx, item)
	case "both", "replace":
		return v.engine.SettleDoubt(v.ctx, memory.Settlement{User: v.User, Earlier: item.ID, Later: v.Param("later"), Replaces: action == "replace"})
	case "reject":
		return v.engine.RetractFact(v.ctx, v.item(v.Param("later")))
	}
	return memory.Fact{}, v.unknownAction()
}

func proceduresPage(v *visit) (any, error) {
	procedures, err := v.engine.Procedures(v.ctx, memory.ProcedureQuery{User: v.User, Project: v.Project, AllProjects: v.Project == ""})
	return procedures.Items, err
}
