package exchange

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/exchange/pages"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
)

// An editing applies what a person changed in one page of a Markdown export.
type editing struct {
	*importPass
	ctx  context.Context
	at   importer.Place
	user string
	// anew is set if the user had no memories, or the page is another's. Its unchanged lines are then new too.
	anew bool
	// facts holds all of the user's, as they were before this page.
	facts []memory.Fact
}

func (p *importPass) importPage(ctx context.Context, r importer.Record) error {
	var page importer.Page
	if err := json.Unmarshal(r.Data, &page); err != nil {
		return valid.Errorf("data", "it is no page of a Markdown export; export the user again")
	}
	user, off, err := p.lookup(ctx, r.Message.User)
	if off || err != nil {
		p.skip(skippedOff, 1)
		return err
	}
	if _, known := p.empty[user.Name]; !known {
		p.empty[user.Name] = user.ID == 0
	}
	ed := &editing{importPass: p, ctx: ctx, at: r.Place, user: user.Name, anew: p.empty[user.Name] || page.Front["user"] != user.Name}
	if ed.facts, err = p.allFacts(ctx, user.Name); err != nil {
		return err
	}
	groups, deleted := pages.Read(page.Lines)
	switch name := page.Front[importer.KindField]; name {
	case profilePage, rulesPage:
		return ed.editFacts(groups, deleted, name == rulesPage)
	case summariesPage:
		return ed.editSummaries(groups, deleted)
	case proceduresPage:
		return ed.editProcedures(groups, deleted)
	default:
		return valid.Errorf(importer.KindField, "%.40q is no page that this release knows; upgrade remrag, or remove that field to import it as notes", name)
	}
}

func (ed *editing) blame(mark pages.Mark, err error) error {
	return importer.Place{File: ed.at.File, Line: ed.at.Line + mark.Line}.Blame(err)
}

// apply counts a change, and makes it unless this pass only checks.
func (ed *editing) apply(count *int, change func() error) error {
	if *count++; !ed.storing {
		return nil
	}
	return change()
}

func (ed *editing) factWithID(id string) (memory.Fact, bool) {
	if i := slices.IndexFunc(ed.facts, func(f memory.Fact) bool { return f.ID == id }); i >= 0 {
		return ed.facts[i], true
	}
	return memory.Fact{}, false
}

func (ed *editing) editFacts(groups []pages.Group, deleted []string, areRules bool) error {
	// Deletions go first, so that a line which was typed anew does not restate the one that it replaces.
	for _, id := range deleted {
		old, found := ed.factWithID(id)
		if !found || old.Status != memory.FactCurrent || slices.ContainsFunc(groups, func(g pages.Group) bool { return stillSays(g, old) }) {
			continue
		}
		err := ed.apply(&ed.result.Corrected, func() error {
			_, err := ed.RetractFact(ed.ctx, memory.Item{User: ed.user, ID: id})
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, g := range groups {
		for _, item := range g.Items {
			if err := ed.editFact(assertionUnder(g.Heading, areRules), item); err != nil {
				return ed.blame(item.Mark, err)
			}
		}
	}
	return nil
}

// stillSays reports whether a group has a fact's words, though perhaps not its id.
func stillSays(g pages.Group, f memory.Fact) bool {
	return g.Project == f.Project && slices.ContainsFunc(g.Items, func(item pages.Item) bool { return item.Text == pages.Tidy(f.Text) })
}

// assertionUnder returns what a heading says of the facts below it.
func assertionUnder(heading pages.Heading, isRule bool) memory.Assertion {
	a := memory.Assertion{Project: heading.Project, Speaker: heading.Speaker}
	if isRule {
		a.Kind = memory.FactRule
	}
	for _, h := range factHeadings() {
		if strings.EqualFold(h.title, heading.Title) && isRule == (h.rule != "") {
			a.Kind, a.Rule = h.kind, h.rule
		}
	}
	return a
}

func (ed *editing) editFact(a memory.Assertion, item pages.Item) error {
	a.User, a.Text = ed.user, ed.Redactor.Text(item.Text, nil)
	old, exists := ed.factWithID(item.ID)
	says := func(f memory.Fact) bool { return pages.Tidy(f.Text) == a.Text && f.Project == a.Project }
	switch {
	case !item.Edited && exists:
		ed.result.Duplicates++
		return nil
	case !item.Edited && !ed.anew:
		ed.skip(skippedGone, 1)
		return nil
	}
	if err := cmp.Or(valid.Text("text", a.Text, true, valid.MaxFactBytes), valid.Name("project", a.Project, false), valid.Name("speaker", a.Speaker, false)); err != nil {
		return err
	}
	// The edit is of whatever has replaced the fact since. One that was applied before is not applied again.
	for next, found := ed.factWithID(old.ReplacedBy); found && !says(old); next, found = ed.factWithID(old.ReplacedBy) {
		old = next
	}
	if old.Status == memory.FactCurrent && !says(old) {
		return ed.apply(&ed.result.Corrected, func() error {
			_, err := ed.CorrectFact(ed.ctx, memory.FactCorrection{Item: memory.Item{User: ed.user, ID: old.ID}, Text: a.Text})
			return err
		})
	}
	if says(old) || slices.ContainsFunc(ed.facts, func(f memory.Fact) bool {
		return says(f) && (f.Status == memory.FactCurrent || f.Basis == memory.BasisManual)
	}) {
		ed.result.Duplicates++
		return nil
	}
	return ed.apply(&ed.result.Added, func() error { return ed.Assert(ed.ctx, a) })
}

const (
	skippedGone     = "line whose memory has been erased or rewritten"
	skippedDeletion = "deletion that takes `remrag forget`"
)

// A requote is an edit of the words that a summary quotes from a message.
type requote struct {
	memory.Span
	item pages.Item
}

// editSummaries corrects the messages whose quotations were edited. Any other
// line that was edited or added is asserted.
func (ed *editing) editSummaries(groups []pages.Group, deleted []string) error {
	ed.skip(skippedDeletion, len(deleted))
	byMessage := map[string][]requote{}
	for _, g := range groups {
		for _, item := range g.Items {
			ref, span, _ := strings.Cut(item.ID, ".")
			q := requote{item: item}
			switch _, notQuoted := fmt.Sscanf(span, "%d-%d", &q.Start, &q.End); {
			case !item.Edited && ed.anew:
				ed.skip("line of a summary, which is nothing without its messages", 1)
			case !item.Edited:
				ed.result.Duplicates++
			case notQuoted == nil:
				byMessage[ref] = append(byMessage[ref], q)
			default:
				if err := ed.editFact(memory.Assertion{Project: g.Project}, item); err != nil {
					return ed.blame(item.Mark, err)
				}
			}
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(byMessage)) {
		if err := ed.requote(ref, byMessage[ref]); err != nil {
			return ed.blame(byMessage[ref][0].item.Mark, err)
		}
	}
	return nil
}

func (ed *editing) requote(ref string, edits []requote) error {
	source, err := ed.Get(ed.ctx, memory.Item{User: ed.user, ID: ref})
	if errors.Is(err, memory.ErrNotFound) {
		ed.skip(skippedGone, len(edits))
		return nil
	}
	if err != nil {
		return err
	}
	next := source.Message
	slices.SortFunc(edits, func(a, b requote) int { return b.Start - a.Start }) // so that no edit moves the next
	for _, q := range edits {
		words := ed.Redactor.Text(q.item.Text, nil)
		switch {
		case source.Version > 1 && strings.HasPrefix(next.Text[max(0, min(q.Start, len(next.Text))):], words) && len(words) >= q.End-q.Start:
			ed.result.Duplicates++ // words were added to the quotation, which still stands
		case 0 <= q.Start && q.Start < q.End && q.End <= len(next.Text) && q.item.Was(next.Text[q.Start:q.End]):
			next.Text = next.Text[:q.Start] + words + next.Text[q.End:]
		case strings.Contains(next.Text, words):
			ed.result.Duplicates++
		default:
			ed.skip(skippedGone, 1)
		}
	}
	if err := valid.Message(next); err != nil || next.Text == source.Text {
		return err
	}
	return ed.apply(&ed.result.Corrected, func() error {
		_, err := ed.Correct(ed.ctx, memory.Correction{Item: memory.Item{User: ed.user, ID: ref}, Text: next.Text})
		return err
	})
}

// editProcedures tells each changed procedure anew, which stands over how it was told or learned.
func (ed *editing) editProcedures(groups []pages.Group, deleted []string) error {
	ed.skip(skippedDeletion, len(deleted))
	for _, g := range groups {
		if g.Title == "" && len(g.Items) == 0 {
			continue
		}
		if !g.Edited && !ed.anew {
			ed.result.Duplicates++
			continue
		}
		if err := ed.tell(g); err != nil {
			return ed.blame(g.Mark, err)
		}
	}
	return nil
}

func (ed *editing) tell(g pages.Group) error {
	m := memory.Message{User: ed.user, Project: g.Project, Text: "Steps to " + strings.Map(withoutStops, g.Title) + ":"}
	for i, step := range g.Items {
		m.Text += fmt.Sprintf("\n%d. %s", i+1, step.Text)
	}
	m.ID = ids.Derive("i", m.Project, g.ID, m.Text)
	if err := valid.Message(m); err != nil {
		return err
	}
	if !procedural.Tells(m.Text) {
		return valid.Errorf("steps", "this does not read as a procedure; give it a heading of 2 to 80 characters, and two or more steps such as \"Tag the commit\"")
	}
	if _, err := ed.Get(ed.ctx, memory.Item{User: ed.user, ID: m.ID}); !errors.Is(err, memory.ErrNotFound) {
		ed.result.Duplicates++
		return err
	}
	count := &ed.result.Added
	if g.ID != "" && g.Edited {
		count = &ed.result.Corrected
	}
	return ed.apply(count, func() error {
		_, err := ed.Remember(ed.ctx, m)
		return err
	})
}

// withoutStops drops the marks that would end a procedure's name.
func withoutStops(r rune) rune {
	if strings.ContainsRune(":,.?!", r) {
		return -1
	}
	return r
}
