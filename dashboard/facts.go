package dashboard

import (
	"slices"

	"github.com/rem-rag/remrag/memory"
)

const (
	shownSources = 5
	shownDoubts  = 10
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
		view.Timeline = append(view.Timeline, version{f, said})
	}
	return view, nil
}

func changeFact(v *visit) (_ any, err error) {
	var fact memory.Fact
	item := v.item(v.Param("id"))
	switch v.Param("action") {
	case "correct":
		fact, err = v.engine.CorrectFact(v.ctx, memory.FactCorrection{Item: item, Text: v.text()})
	case "pin":
		fact, err = v.engine.PinFact(v.ctx, item)
	case "unpin":
		fact, err = v.engine.UnpinFact(v.ctx, item)
	case "retract":
		fact, err = v.engine.RetractFact(v.ctx, item)
	case "restore":
		fact, err = v.engine.RestoreFact(v.ctx, item)
	case "forget":
		return v.forget("facts")
	default:
		err = v.unknownAction()
	}
	if err != nil {
		return v.again(factPage, err)
	}
	return v.done("fact", fact.ID), nil
}

func proceduresPage(v *visit) (any, error) {
	procedures, err := v.engine.Procedures(v.ctx, memory.ProcedureQuery{User: v.User, Project: v.Project, AllProjects: v.Project == ""})
	return procedures.Items, err
}

func forgetProcedure(v *visit) (any, error) {
	if v.Param("action") != "forget" {
		return nil, v.unknownAction()
	}
	return v.forget("procedures")
}
