package pages_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/exchange/pages"
)

// body returns the lines after a page's front matter.
func body(page string) []string { return strings.Split(page, "\n")[4:] }

func TestReadFindsWhatAPersonChanged(t *testing.T) {
	written := string(pages.Write(pages.Page{Name: "profile", Title: "Profile", Help: "Edit it.", Groups: []pages.Group{
		{Heading: pages.Heading{Title: "Facts"}, Items: []pages.Item{{ID: "a.0", Text: "I keep bees."}, {ID: "b.0", Text: "I play oboe."}}},
	}}, "ana"))
	for _, c := range []struct{ old, new, want string }{
		{"", "", ""},
		{"keep bees.", "keep\n  bees.", ""},
		{"- I keep bees. ", "* I keep bees.\n", ""},
		{"bees", "ants", "a.0=I keep ants.;"},
		{"<!-- a.0 -->", "<!-- a.0 --> And ants.", "a.0=I keep bees. And ants.;"},
		{"- I keep bees. <!-- a.0 -->\n", "", "-a.0;"},
		{"I keep bees.", "", "-a.0;"},
		{"<!-- a.0 -->\n", "<!-- a.0 -->\n- I keep ants. <!-- a.0 -->\n", "=I keep ants.;"},
		{"b.0 -->\n", "b.0 -->\n\nI row.\n", "=I row.;"},
		{"\n-->\n", "\n-->\n- I row.\n", "=I row.;"},
	} {
		groups, deleted := pages.Read(body(strings.Replace(written, c.old, c.new, 1)))
		got := ""
		for _, item := range groups[1].Items {
			if item.Edited {
				got += fmt.Sprintf("%s=%s;", item.ID, item.Text)
			}
		}
		for _, id := range deleted {
			got += "-" + id + ";"
		}
		if got != c.want {
			t.Errorf("%q to %q: got %q, want %q", c.old, c.new, got, c.want)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, text := range []string{"plain", "a <!-- b.0 --> \\<b>\n## c\n- d", `", about "x`, `\`, "-->", "#"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if pages.Tidy(text) == "" || !utf8.ValidString(text) {
			return
		}
		heading := pages.Heading{Title: "Facts", Project: pages.Tidy(text), Speaker: pages.Tidy(text)}
		page := pages.Page{Name: "p", Groups: []pages.Group{{Heading: heading, Items: []pages.Item{{ID: "a.0", Text: text}}}}}
		groups, deleted := pages.Read(body(string(pages.Write(page, text))))
		if len(groups) != 2 || len(deleted) > 0 || groups[1].Heading != heading || len(groups[1].Items) != 1 {
			t.Fatalf("got %+v, deleted %q", groups, deleted)
		}
		if item := groups[1].Items[0]; item.ID != "a.0" || item.Text != pages.Tidy(text) || item.Edited || !item.Was(text) {
			t.Errorf("got %+v", item)
		}
	})
}
