package retrieval

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
)

const (
	// A block gives up to maxFixes, found among the maxClues failures that are most alike.
	maxFixes, maxClues = 2, 8
	// A query gets up to maxChanges for each of the first maxPaths that it names.
	maxChanges, maxPaths = 2, 2
	// maxHandoffs bounds the sessions that a question about some days gets.
	maxHandoffs = 3
	// openingFacts bounds the project's decisions at the start of a session.
	openingFacts = 8
	// settledAbove is the confidence that they need, since nobody has asked for them.
	settledAbove = 0.7
)

// Briefing returns the block for the start of a session, or for a command's output. It runs no model.
func (r *Retriever) Briefing(ctx context.Context, caller Caller, b memory.BriefingQuery) (memory.Answer, error) {
	q := r.newQuery(caller, memory.Query{
		User: b.User, Project: b.Project, Ongoing: b.Session, MaxChars: b.MaxChars, Now: b.Now, Profile: b.Output == "",
		Without: []memory.Signal{memory.SignalVectors, memory.SignalGraph, memory.SignalImportance},
	})
	if q.briefing = &b; b.Output != "" {
		q.Query.Without = append(q.Query.Without, memory.SignalFacts)
	} else if b.Project == "" { // there is no handoff outside a project
		q.Query.Session = b.Session
	}
	return q.answer(ctx)
}

// addWork adds what the project's coding sessions say to the query.
func (q *query) addWork(ctx context.Context) error {
	if q.Query.Project == "" || q.searching || q.Only != nil {
		return nil
	}
	l, said := q.workLog(ctx), firstBytes(q.Query.Text, 4*maxQueryBytes)
	q.work = &brief{log: l}
	switch {
	case q.briefing != nil && q.briefing.Output != "":
		q.addFixes(work.SymptomOf(work.Errors(q.briefing.Output)))
	case q.briefing != nil:
		q.addOpening()
	case q.understood.Kind == reader.Chatter:
	case q.addFixes(work.SymptomIn(said)):
	case q.addChanges(said):
	case q.Query.Also == "" && q.resumes(said) && q.addHandoffs(said):
	case ctx.Err() == nil:
		q.addCommands(said)
	}
	return l.err
}

// addOpening gives a session its own handoff if it has begun, and otherwise the last one.
func (q *query) addOpening() {
	b, l := q.work, q.work.log
	b.opening, b.whole = true, true
	if h, begun := l.handoff(q.Query.Ongoing); begun && q.Query.Ongoing != "" {
		b.addHandoff(sectionSoFar, h)
	} else {
		// A quick question in between does not take the place of the work before it.
		for i, name := range each.Where(l.latest(time.Time{}, passedOver), func(name string) bool { return name != q.Query.Ongoing || name == "" }) {
			h, found := l.handoff(name)
			if worked := l.session(name).Worked(); found && (worked || b.lines == nil) {
				b.addHandoff(sectionHandoff, h)
			}
			if found && l.session(name).Worked() || b.lines != nil && i >= maxHandoffs {
				break
			}
		}
	}
	b.addCommands(each.Where(l.commands(usualSessions), func(c memory.Command) bool { return c.Purpose != "" || c.Sessions > 2 }))
	if l.ctx.Err() != nil {
		return
	}

	facts := each.Where(q.facts().Facts(false), func(f memory.Fact) bool {
		return ofProject(f) && f.Project == q.Query.Project && f.Kind != memory.FactRule && f.Kind != memory.FactCommitment && !f.Pinned && f.Confidence >= settledAbove && !strings.HasSuffix(f.Text, "?") &&
			(q.Withhold == nil || q.Withhold(0, f.ValidFrom, f.Standalone()) == f.Standalone())
	})
	q.Request.Profile = slices.DeleteFunc(q.Request.Profile, func(t semantic.Trait) bool { return ofProject(t.Fact) })
	slices.Reverse(facts)
	slices.SortStableFunc(facts, func(x, y memory.Fact) int { return cmp.Compare(weightOf(y), weightOf(x)) })
	facts = facts[:min(len(facts), openingFacts)]
	for i, f := range facts { // "Shall I?" does not say what was agreed to
		if m, read := l.messages[cmp.Or(f.Sources...)]; read && (f.Asked != "" || len(text.ContentTerms(f.Text)) <= 1) {
			facts[i].Asked = cmp.Or(l.session(m.Session).Proposal(m.ID), f.Asked)
		}
	}
	b.addFacts(facts)
}

func ofProject(f memory.Fact) bool { return f.Project != "" && !f.Attribute.Personal() }

// weightOf puts what was settled, or noted on purpose, before what was only mentioned.
func weightOf(f memory.Fact) float64 {
	if f.Kind == memory.FactDecision || f.Attribute == "convention" || f.Basis == memory.BasisManual || f.Basis == memory.BasisNoted {
		return 1
	}
	return 0
}

func (q *query) book() *procedural.Book { return procedural.BookPart.Of(q.mind) }

func (q *query) addFixes(symptom work.Symptom) bool {
	clues := q.book().Failures(q.Query.Filter(), symptom)
	for _, clue := range clues[:min(len(clues), maxClues)] {
		if fix, found := q.work.log.fixOf(clue); found {
			q.work.addFix(fix, symptom)
		}
	}
	return q.work.fixes != nil
}

// filePath finds the name of a file, with any folders before it.
var filePath = regexp.MustCompile(`[\w./-]*\w\.[A-Za-z]\w{0,7}\b|[\w.-]+(?:/[\w.-]+)+\w`)

// addChanges tells why the files that a query names were last changed.
func (q *query) addChanges(said string) bool {
	l, paths := q.work.log, 0
	for _, named := range each.AppendNew(nil, filePath.FindAllString(strings.ReplaceAll(said, `\`, "/"), 4*maxPaths)...) {
		if named = strings.TrimPrefix(named, "./"); strings.HasPrefix(named, "/") { // another worktree may have had it
			parts := strings.Split(named, "/")
			named = strings.Join(parts[max(1, len(parts)-2):], "/")
		}
		is := func(path string) bool {
			return strings.HasSuffix("/"+path, "/"+named) || strings.HasSuffix(named, "/"+path)
		}
		var changes []work.FileChange
		var fixes []memory.Fix
		sessions := each.AppendNew(nil, each.Map(q.book().Edits(q.Query.Filter(), named), func(c procedural.Clue) string { return c.Session })...)
		for _, name := range sessions[:min(len(sessions), maxChanges)] {
			changes = append(changes, l.session(name).Changes(is)...)
			fixes = append(fixes, each.Where(l.fixes(name), func(fix memory.Fix) bool { return len(fix.Files) <= maxChanges && slices.ContainsFunc(fix.Files, is) })...)
		}
		for _, change := range changes[:min(len(changes), maxChanges)] {
			q.work.addChange(change)
		}
		if fixes != nil {
			q.work.addFix(fixes[0], nil)
		}
		if paths += min(1, len(changes)); paths == maxPaths {
			break
		}
	}
	return paths > 0
}

// handoffTopics say what a handoff holds. A short query that means much the same as one of them gets it.
var handoffTopics = []string{
	"what we were working on", "what is left to do", "the open todos",
	"the files that we changed in the last session", "the branch that we were on", "continue the work from last time",
}

// An order needs a higher cosine than a question, since "delete the branch" is near a topic too.
const questionCosine, orderCosine, topicWords = 0.58, 0.66, 12

// resumes reports whether a query asks where the work stands.
func (q *query) resumes(said string) bool {
	if kind := q.understood.Kind; kind == reader.Recap || kind == reader.Agenda {
		return kind == reader.Recap || len(dates.Find(said, q.Query.Now)) == 0
	}
	if q.vector == nil || text.CountWords(said) > topicWords || !q.book().HasWork(q.Query.Project) {
		return false
	}
	vectors, err := q.describe(q.work.log.ctx, append([]string{said}, handoffTopics...))
	if q.work.log.err = cmp.Or(q.work.log.err, err); err != nil {
		return false
	}
	least := float32(questionCosine)
	if q.understood.Kind == reader.Request || !text.Asks(said) {
		least = orderCosine
	}
	return slices.ContainsFunc(vectors[1:], func(v []int8) bool { return q.cosines.Apply(vec.Cosine(vectors[0], v)) >= least })
}

// addHandoffs gives those of the days that a query names, or else of the last session that did any work.
func (q *query) addHandoffs(said string) bool {
	l, from, before, wanted, skipped := q.work.log, time.Time{}, time.Time{}, 1, max(dates.TalksAgo(said), 1)-1
	if named := dates.FindToward(said, q.Query.Now, -1); len(named) > 0 {
		from, before, wanted = named[0].From, named[0].To, maxHandoffs
	}
	for _, name := range l.latest(before, passedOver) {
		if name != "" && name == cmp.Or(q.Query.Ongoing, q.Query.Session) || !l.session(name).Worked() {
			continue
		}
		h, _ := l.handoff(name)
		if len(q.work.handedOver) == wanted || h.Ended.Before(from) {
			break
		}
		if skipped--; skipped < 0 {
			q.work.addHandoff(sectionHandoff, h)
		}
	}
	q.work.whole = q.work.handedOver != nil && from.IsZero() && len(text.ContentTerms(said)) <= 3
	return q.work.handedOver != nil
}

// addCommands gives those whose purpose or name a query mentions.
func (q *query) addCommands(said string) {
	asked := each.Set(text.ContentTerms(said))
	if q.understood.Kind == reader.Request && !text.Asks(said) || len(asked) > topicWords/3 {
		delete(asked, "command") // it is about one of the program's own
	}
	names := func(words string) bool {
		return slices.ContainsFunc(text.ContentTerms(words), func(term string) bool { return asked[term] })
	}
	if !names("command format lint linter build test check") && !q.book().Ran(q.Query.Filter(), asked) {
		return
	}
	q.work.addCommands(each.Where(q.work.log.commands(usualSessions), func(c memory.Command) bool {
		switch c.Purpose {
		case "":
			return names("command") || names(work.Task(c.Line))
		case memory.PurposeCheck:
			return names("command test lint linter build")
		}
		return names("command "+string(c.Purpose)) || c.Purpose == memory.PurposeLint && names("linter")
	}))
}
