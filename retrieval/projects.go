package retrieval

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/projects"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// addNamedProject lets a question about the past see the messages of another project
// that it names. That project's rules do not come to hold, but what it replaced or hid stays so.
func (q *query) addNamedProject(ctx context.Context) error {
	if q.searching || q.Only != nil || !slices.Contains([]reader.Kind{reader.Recall, reader.List, reader.Status, reader.Overview, reader.Recap}, q.understood.Kind) {
		return nil
	}
	names, err := sqldb.Read(ctx, q.DB, func(tx *sqldb.Tx) ([]string, error) { return projects.Names(tx, q.user.ID, false) })
	other := namedProject(q.Query.Text, q.Query.Project, names)
	if other == "" {
		return err
	}
	q.Query.Also = other
	ledger := semantic.LedgerPart.Of(q.mind)
	isThere := func(key memory.Key) bool {
		doc, _ := q.index.Doc(key)
		return doc.Project == other
	}
	if here := q.Standing; here != nil {
		there := q.withSummaries(asStatements(ledger.View(other, q.Query.AsOf, q.AllowedRules).At(q.Query.Now, "").Standing))
		q.Standing = func(key memory.Key) []Statement {
			if isThere(key) {
				return there(key)
			}
			return here(key)
		}
	}
	if here, there := q.Withhold, ledger.View(other, time.Time{}, nil).Withhold(); there != nil {
		q.Withhold = func(key memory.Key, said time.Time, text string) string {
			if isThere(key) {
				text = there(key, said, text)
			}
			if here == nil {
				return text
			}
			return here(key, said, text)
		}
	}
	return nil
}

// namedProject returns the longest of names that stands in said as whole words, and cannot mean the query's own project.
func namedProject(said, own string, names []string) (named string) {
	words := func(s string) string {
		parts := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool {
			return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("-_/.", r)
		})
		return " " + strings.Join(each.Map(parts, func(part string) string { return strings.TrimRight(part, ".") }), " ") + " "
	}
	if len(names) > 0 {
		said = words(said)
	}
	for _, name := range names {
		if len(name) > len(named) && name != own && name != path.Base(own) && strings.Contains(said, words(name)) {
			named = name
		}
	}
	return named
}

// abroad reports whether e is of a project that the query does not see.
func (s *search) abroad(e *entry) bool { return !s.filter.Sees(e.Project) }

// carriedRules returns those of said's rules that hold in every project, which is all of e that may leave its own.
func (s *search) carriedRules(e *entry, said string) string {
	rules := each.Where(s.carried[e.Key], func(rule string) bool { return strings.Contains(said, rule) })
	if slices.Contains(rules, said) {
		return said
	}
	return strings.Join(rules, "\n")
}

// labelProject says on c's lines that it is from the other project that the query names.
func (s *search) labelProject(c *candidate) {
	if c.Project != "" && c.Project == s.filter.Also {
		c.author = c.label() + ", in project " + escape(strconv.Quote(firstBytes(c.Project, maxLabelBytes)))
	}
}
