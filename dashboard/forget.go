package dashboard

import (
	"fmt"
	"hash/fnv"
	"net/url"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// shownErased bounds each list of a preview.
const shownErased = 50

// A preview is what forgetting would do, with the copies that are ticked.
type preview struct {
	memory.Erased
	// erasure is the call that would do it.
	erasure memory.Erasure

	// Asked is the ids that were asked for, and are stored.
	Asked []string
	Going []quoted
	// Others names the summaries and procedures among what was asked for.
	Others []mention
	Copies []copyRow
	// AllGoing counts the messages that go. MoreCopies counts those that are not listed, which go if all others are ticked.
	AllGoing, MoreCopies int
	// Stamp changes with all that the page tells, except for the ticks.
	Stamp string
	// Changed is set if the last preview no longer held when its form was sent.
	Changed bool
}

// A quoted message is one that a preview lists.
type quoted struct {
	memory.Episode
	Href string
}

type copyRow struct {
	quoted
	Echo, Ticked bool
}

// Forgetting returns the address of the preview for a memory and any facts besides, which leads back to the page in view.
func (v *visit) Forgetting(id string, facts ...[]memory.Fact) string {
	ids := append(each.Map(slices.Concat(facts...), func(f memory.Fact) string { return f.ID }), id)
	return v.Link("forget", "back", v.List, "attribute", v.Param("attribute")) + "&" + url.Values{"id": ids}.Encode()
}

// Back returns the address of the page that a preview was opened from.
func (v *visit) Back(pairs ...string) string {
	page := v.Param("back")
	if !slices.Contains([]string{"memories", "facts", "procedures", "project"}, page) {
		page = ""
	}
	return v.Link(page, append(pairs, "attribute", v.Param("attribute"))...)
}

func forgetPage(v *visit) (any, error) {
	p, err := v.preview(func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	return p, nil
}

// forget erases what its preview showed. If the ticks or the store have changed that, it shows the new one instead.
func forget(v *visit) (any, error) {
	p, err := v.preview(func(id string) bool { return slices.Contains(v.form["copy"], id) })
	if err != nil {
		return nil, err
	}
	if p.Changed = p.Stamp != v.Param("stamp"); p.Changed {
		return p, nil
	}
	erased, err := v.engine.Forget(v.ctx, p.erasure)
	done := "forget"
	if !p.erasure.Copies && len(erased.Duplicates)+len(erased.Echoes) > 0 || len(erased.Remaining) > 0 {
		done += "-some"
	}
	if len(erased.Pending) > 0 {
		done += "-later"
	}
	return redirect(v.Back("done", done)), err
}

func (v *visit) preview(ticked func(id string) bool) (p preview, err error) {
	if len(v.form["id"]) == 0 {
		return p, memory.Errorf(memory.ErrInvalid, "id", "it is missing; choose what to forget on its own page")
	}
	p.erasure = memory.Erasure{User: v.User, IDs: v.form["id"], Copies: true, DryRun: true}
	if p.Erased, err = v.engine.Forget(v.ctx, p.erasure); err != nil {
		return p, err
	}
	if len(p.IDs) == 0 {
		return p, memory.Errorf(memory.ErrNotFound, "id", "this is not stored, or was forgotten already")
	}
	copies, duplicates := slices.Concat(p.Duplicates, p.Echoes), len(p.Duplicates)
	isCopy, offered := each.Set(copies), first(copies, shownErased)
	going := each.Where(p.Messages, func(id string) bool { return !isCopy[id] })
	p.Asked, p.AllGoing, p.MoreCopies = p.IDs, len(going), len(copies)-len(offered)
	if p.Others, err = v.others(p.IDs); err != nil {
		return p, err
	}
	if p.Going, err = each.TryMap(first(going, shownErased), v.quote); err != nil {
		return p, err
	}
	for i, id := range offered {
		row, err := v.quote(id)
		if err != nil {
			return p, err
		}
		p.Copies = append(p.Copies, copyRow{row, i >= duplicates, ticked(id)})
	}
	if chosen := each.Where(offered, ticked); len(chosen) < len(offered) {
		p.erasure.IDs, p.erasure.Copies = slices.Concat(p.IDs, chosen), false
		p.Erased, err = v.engine.Forget(v.ctx, p.erasure)
	}
	p.erasure.DryRun = false
	p.Stamp = stamp(going, copies, p.Facts, p.Reopened, p.Closed)
	return p, err
}

// others describes those of some ids that name a summary or a procedure.
func (v *visit) others(ids []string) ([]mention, error) {
	found, err := v.sources(ids, shownErased)
	return each.Where(found, func(m mention) bool { return m.Href != "" && !strings.HasPrefix(m.Href, root+"message?") }), err
}

func (v *visit) quote(id string) (quoted, error) {
	m, err := v.engine.Message(v.ctx, v.item(id))
	return quoted{m, v.Link("message", "id", m.Ref)}, err
}

func stamp(going, copies []string, facts ...[]memory.Fact) string {
	h := fnv.New64a()
	fmt.Fprintf(h, "%q %q", going, copies)
	for _, list := range facts {
		fmt.Fprintf(h, "%q", each.Map(list, func(f memory.Fact) string { return f.ID }))
	}
	return fmt.Sprintf("%x", h.Sum64())
}

// Effects returns the lists of facts that are not empty, each with what becomes of them.
func (p preview) Effects() []effect {
	return each.Where([]effect{
		{"gone", "Facts that go", "No other message states them.", first(p.Facts, shownErased), len(p.Facts)},
		{"reopened", "Facts that would hold again", "What ended them is erased, so they are given as true once more.", first(p.Reopened, shownErased), len(p.Reopened)},
		{"closed", "Facts that would stop holding", "They stay stored.", first(p.Closed, shownErased), len(p.Closed)},
		{"remaining", "Facts that stay", "Other messages state them too. To be rid of one, open it and forget the fact itself.", first(p.Remaining, shownErased), len(p.Remaining)},
	}, func(e effect) bool { return e.Total > 0 })
}

type effect struct {
	Name, Title, Why string
	Facts            []memory.Fact
	Total            int
}
