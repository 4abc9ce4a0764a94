package dashboard

import (
	"encoding/json"
	"fmt"
	"html/template"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/reader/text"
)

// templates holds each page within the layout, by the name of its file.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"asset":   assetLink,
		"clip":    text.Clip,
		"count":   count,
		"date":    date,
		"minute":  func(t time.Time) string { return t.Format("2 Jan 2006, 15:04") },
		"number":  number,
		"percent": percent,
		"list":    func(items ...any) []any { return items },
		"words":   func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
		"json": func(v any) (string, error) {
			encoded, err := json.Marshal(v)
			return string(encoded), err
		},
	}).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	names, err := fs.Glob(files, "templates/pages/*.html")
	must(err)
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return pages
})

func date(t time.Time) string { return t.Format("2 Jan 2006") }

// number writes n, which is not negative, with commas.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

// count writes n with its noun, which takes an s unless n is 1.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
