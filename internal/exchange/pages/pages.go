// Package pages writes lists of memories as Markdown that people can keep in
// git and edit, and reads back what they changed.
//
// Each item ends in a comment with its id. The page ends with the ids and
// checksums of all that was written. So a page alone tells which items were
// edited or deleted, however the store has changed since.
package pages

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
)

// A Page is one file.
type Page struct {
	// Name is the file's, without its ending.
	Name, Title string
	// Help tells a person what their edits will do.
	Help   string
	Groups []Group
}

// A Heading says what the items below it have in common.
type Heading struct {
	Title   string
	Project string
	// Speaker is whom they are about, if not the user.
	Speaker string
}

// A Group is a heading and its items.
type Group struct {
	Heading
	// ID is set if the items are the ordered steps of one memory. They then have no ids of their own.
	ID    string
	Items []Item
	// Mark is filled in by [Read] for a group of steps.
	Mark
}

// An Item is one line of a list.
type Item struct {
	ID, Text string
	// Mark is filled in by [Read].
	Mark
}

// A Mark says where something stands in a page that was read, and whether it is as it was written.
type Mark struct {
	// Line counts from 0.
	Line   int
	Edited bool
	// written is the checksum that it was written with.
	written string
}

// Was reports whether an item was written with this text.
func (i Item) Was(text string) bool { return i.written == checksum(text) }

const listOpener = "<!-- What was exported. Leave this list as it is: it shows what you changed."

// Tidy returns text as it stands on a page, on one line.
func Tidy(text string) string { return strings.Join(strings.Fields(text), " ") }

func escape(text string) string { return strings.NewReplacer(`\`, `\\`, "<", `\<`).Replace(Tidy(text)) }

func unescape(text string) string {
	return Tidy(strings.NewReplacer(`\\`, `\`, `\<`, "<").Replace(text))
}

func checksum(texts ...string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(Tidy(strings.Join(texts, " | ")))))
}

func (g Group) checksum() string {
	texts := each.Map(g.Items, func(item Item) string { return item.Text })
	return checksum(append([]string{g.Title}, texts...)...)
}

// Write returns a user's page. The same page always gives the same bytes.
func Write(p Page, user string) []byte {
	var b, list strings.Builder
	fmt.Fprintf(&b, "---\n%s: %s\nuser: %s\n---\n\n# %s\n\n<!-- %s -->\n", importer.KindField, p.Name, strconv.Quote(user), p.Title, p.Help)
	for _, g := range p.Groups {
		b.WriteString("\n## " + escape(g.Title))
		if g.Project != "" {
			b.WriteString(", in project " + escape(strconv.Quote(g.Project)))
		}
		if g.Speaker != "" {
			b.WriteString(", about " + escape(strconv.Quote(g.Speaker)))
		}
		if g.ID != "" {
			fmt.Fprintf(&b, " <!-- %s -->", g.ID)
			fmt.Fprintln(&list, g.ID, g.checksum())
		}
		b.WriteString("\n\n")
		for _, item := range g.Items {
			if g.ID != "" {
				fmt.Fprintf(&b, "1. %s\n", escape(item.Text)) // one number for all keeps a diff to the step that changed
				continue
			}
			fmt.Fprintf(&b, "- %s <!-- %s -->\n", escape(item.Text), item.ID)
			fmt.Fprintln(&list, item.ID, checksum(item.Text))
		}
	}
	fmt.Fprintf(&b, "\n%s\n%s-->\n", listOpener, &list)
	return []byte(b.String())
}

// Succeeds reports whether page may be written over old: that is the same page
// of the same user, whatever was edited below its front matter.
func Succeeds(page, old []byte) bool {
	front, _, _ := bytes.Cut(page, []byte("\n---\n"))
	return strings.Contains(Tidy(string(old)), Tidy(string(front)))
}

var (
	idComment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|\s*([^\\]))<!--\s*([\w.-]+)\s*-->`) })
	scoped    = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(.*?)(?:, in project ("(?:[^"\\]|\\.)*"))?(?:, about ("(?:[^"\\]|\\.)*"))?$`)
	})
)

// cutID takes the comment with an id out of a text, wherever an edit has left it.
func cutID(text string) (rest, id string) {
	if match := idComment().FindStringSubmatch(text); match != nil {
		id = match[2]
	}
	return unescape(idComment().ReplaceAllString(text, "$1")), id
}

func readHeading(text string, line int) Group {
	text, id := cutID(text)
	match := scoped().FindStringSubmatch(text)
	project, _ := strconv.Unquote(match[2]) // blank if there is none
	speaker, _ := strconv.Unquote(match[3])
	return Group{Heading: Heading{match[1], project, speaker}, ID: id, Mark: Mark{Line: line}}
}

// Read returns the groups in the lines after a page's front matter, and the ids
// that were deleted from it. What a person added has no id, and counts as edited.
func Read(lines []string) (groups []Group, deleted []string) {
	groups, written := parse(lines)
	seen := map[string]bool{}
	mark := func(m *Mark, id *string, sum string) {
		if seen[*id] {
			*id = "" // a line that was copied to make a new one
		}
		seen[*id] = true
		m.written, m.Edited = written[*id], written[*id] != sum
	}
	for i := range groups {
		g := &groups[i]
		for j := range g.Items {
			item := &g.Items[j]
			item.Text, item.ID = cutID(item.Text)
		}
		g.Items = slices.DeleteFunc(g.Items, func(item Item) bool { return item.Text == "" })
		for j := range g.Items {
			mark(&g.Items[j].Mark, &g.Items[j].ID, checksum(g.Items[j].Text))
		}
		mark(&g.Mark, &g.ID, g.checksum())
	}
	return groups, each.Where(slices.Sorted(maps.Keys(written)), func(id string) bool { return !seen[id] })
}

// parse returns the groups with their items as typed, and the checksum that each id was written with.
func parse(lines []string) (groups []Group, written map[string]string) {
	groups, written = []Group{{}}, map[string]string{}
	inComment, inList, inItem := false, false, false
	for n, line := range lines {
		line = strings.TrimSpace(line)
		g := &groups[len(groups)-1]
		text, isItem := importer.ListItem(line)
		switch {
		case inComment || strings.HasPrefix(line, "<!--") && (!inItem || !idComment().MatchString(line)):
			if id, sum, isEntry := strings.Cut(line, " "); inList && isEntry {
				written[id] = sum
			}
			inComment = !strings.Contains(line, "-->")
			inList, inItem = inComment && (inList || line == listOpener), false
		case line == "" || strings.HasPrefix(line, "# "):
			inItem = false
		case strings.HasPrefix(line, "##"):
			groups, inItem = append(groups, readHeading(strings.TrimLeft(line, "#"), n)), false
		case inItem && !isItem:
			g.Items[len(g.Items)-1].Text += " " + line
		default:
			if !isItem {
				text = line
			}
			g.Items, inItem = append(g.Items, Item{Text: text, Mark: Mark{Line: n}}), true
		}
	}
	return groups, written
}
