package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// searchPageSize has room for all that a search ranks, so that exact matches can be put before them.
const searchPageSize = 2 * pageSize

type messagesView struct {
	Rows []messageRow
	Next string
	// Found is the number of results, if the list is a search's.
	Found    *int
	Degraded []string
	// Filtered is true if a filter behind "More filters" is set.
	Filtered bool
}

// A messageRow is a memory in a list.
type messageRow struct {
	mention
	Who     string
	Warrant memory.Warrant
	Tags    []string
	// Exact is true if it holds the words of the search as they were typed.
	Exact bool
	score float64
}

func messagesPage(v *visit) (_ any, err error) {
	var view messagesView
	text, tags := strings.TrimSpace(v.Param("text")), v.tags()
	searching := cmp.Or(v.Param("entity"), v.Param("from"), v.Param("to")) != ""
	view.Filtered = searching || len(tags) > 0 || v.Param("session") != ""
	switch show := v.Param("show"); {
	case show == "archived" && (searching || v.Param("session") != ""):
		err = memory.Errorf(memory.ErrInvalid, "show", "the archive is searched by words, tags and project only; clear the other filters")
	case show == "archived":
		var page memory.Page[memory.Episode]
		page, err = v.engine.Archive(v.ctx, memory.ArchiveSearch{User: v.User, Text: text, Project: v.Project, Tags: tags, Paging: v.paging()})
		err = cmp.Or(err, view.list(v, page))
	case show != "" && (searching || text != ""):
		err = memory.Errorf(memory.ErrInvalid, "show", "a search covers every role; choose Everything, or clear the words, entity and dates")
	case searching || text != "":
		err = view.search(v, text, tags)
	default:
		var page memory.Page[memory.Episode]
		page, err = v.engine.List(v.ctx, memory.Listing{
			User: v.User, Session: v.Param("session"), Project: v.Project, Role: memory.Role(show), Tags: tags, Newest: true, Paging: v.paging(),
		})
		err = cmp.Or(err, view.list(v, page))
	}
	return view, err
}

func (v *visit) tags() []string {
	return each.Where(each.Map(strings.Split(v.Param("tags"), ","), strings.TrimSpace), func(tag string) bool { return tag != "" })
}

func (view *messagesView) list(v *visit, page memory.Page[memory.Episode]) (err error) {
	view.Next = page.Next
	view.Rows, err = each.TryMap(page.Items, func(e memory.Episode) (messageRow, error) {
		m, err := v.mentionOf(e)
		return messageRow{mention: m, Who: cmp.Or(e.Speaker, string(e.Role)), Tags: e.Tags}, err
	})
	return err
}

func (view *messagesView) search(v *visit, words string, tags []string) error {
	from, badFrom := v.day("from")
	to, badTo := v.dayEnd("to")
	if err := cmp.Or(badFrom, badTo); err != nil {
		return err
	}
	found, err := v.engine.Search(v.ctx, memory.Search{
		User: v.User, Text: words, Entity: v.Param("entity"), From: from, To: to, Tags: tags, Archive: true,
		Session: v.Param("session"), Project: v.Project, AllProjects: v.Project == "", Limit: searchPageSize, Cursor: v.Param("cursor"),
	})
	if err != nil {
		return err
	}
	view.Found, view.Next, view.Degraded = &found.Total, found.Next, found.Degraded
	for _, group := range found.Groups {
		for _, hit := range group.Items {
			m, err := v.mentions([]string{hit.ID})
			if err != nil {
				return err
			}
			row := messageRow{mention: m[hit.ID], Who: cmp.Or(hit.Speaker, string(hit.Role), string(hit.Layer)), Warrant: hit.Warrant, score: hit.Score}
			row.Exact = len(text.Words(words)) > 0 && strings.Contains(spaced(row.Text+" "+hit.Text), spaced(words))
			row.Text, row.Time = hit.Text, hit.Time
			view.Rows = append(view.Rows, row)
		}
	}
	slices.SortStableFunc(view.Rows, func(a, b messageRow) int {
		return cmp.Or(vec.Bit[int](b.Exact)-vec.Bit[int](a.Exact), cmp.Compare(b.score, a.score))
	})
	return nil
}

func spaced(said string) string { return " " + strings.Join(text.Words(said), " ") + " " }

type messageView struct {
	memory.Detail
	Importance memory.Importance
	Chart      *chart
	History    []memory.Revision
	Facts      []memory.Fact
	// Fate says what sleep will do to it.
	Fate string
}

func messagePage(v *visit) (any, error) {
	item := v.item(v.Param("id"))
	detail, err := v.engine.Get(v.ctx, item)
	if err != nil {
		return nil, err
	}
	history, err := v.engine.History(v.ctx, item)
	if err != nil {
		return nil, err
	}
	importance, err := v.engine.Importance(v.ctx, memory.Weighing{Item: item})
	if err != nil {
		return nil, err
	}
	facts, err := v.engine.FactsOf(v.ctx, item)
	if err != nil {
		return nil, err
	}
	return messageView{
		Detail: detail, Importance: importance, Chart: decayChart(v, importance), History: history.Items, Facts: facts.Items, Fate: fateOf(importance, v.engine.Now()),
	}, nil
}

func changeMessage(v *visit) (_ any, err error) {
	item := v.item(v.Param("id"))
	switch v.Param("action") {
	case "correct":
		if old, err := v.engine.Message(v.ctx, item); err == nil && strings.ReplaceAll(old.Text, "\r\n", "\n") == v.text() {
			return redirect(v.Link("message", "id", item.ID, "done", "unchanged")), nil
		}
		_, err = v.engine.Correct(v.ctx, memory.Correction{Item: item, Text: v.text()})
	case "pin":
		_, err = v.engine.PinMessage(v.ctx, item)
	case "unpin":
		_, err = v.engine.UnpinMessage(v.ctx, item)
	case "restore":
		_, err = v.engine.Restore(v.ctx, memory.Restoration{User: v.User, IDs: []string{item.ID}})
	default:
		err = v.unknownAction()
	}
	if err != nil {
		return v.again(messagePage, err)
	}
	return v.done("message", item.ID), nil
}

// text returns the form's text without the carriage returns that browsers add.
func (v *visit) text() string { return strings.ReplaceAll(v.Param("text"), "\r\n", "\n") }

// again shows a page under the failure of its form, which keeps what was typed.
func (v *visit) again(load loader, failure error) (any, error) {
	data, err := load(v)
	if err != nil {
		return nil, failure
	}
	return data, failure
}
