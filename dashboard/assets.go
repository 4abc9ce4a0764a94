package dashboard

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"embed"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/reader/text"
)

//go:embed assets templates
var files embed.FS

type asset struct {
	body    []byte
	version string
	gzipped func() []byte
}

var assets = sync.OnceValue(func() map[string]asset {
	all := map[string]asset{}
	must(fs.WalkDir(files, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		body, err := files.ReadFile(name)
		all[strings.TrimPrefix(name, "assets/")] = asset{
			body:    body,
			version: fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)),
			gzipped: sync.OnceValue(func() []byte { return compress(body) }),
		}
		return err
	}))
	return all
})

// must is for failures that only a broken build can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func compress(body []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write(body)
	must(cmp.Or(err, w.Close()))
	return b.Bytes()
}

// assetLink changes with the file's content, so that browsers may keep the file for good.
func assetLink(name string) string { return root + "assets/" + name + "?v=" + assets()[name].version }

// mediaTypes are fixed here, since Windows takes them from its registry.
var mediaTypes = map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	file, ok := assets()[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	header, body := w.Header(), file.body
	header.Set("Content-Type", cmp.Or(mediaTypes[path.Ext(name)], "text/plain")+"; charset=utf-8")
	header.Set("Cache-Control", "private, max-age=31536000, immutable")
	header.Set("Vary", "Accept-Encoding")
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		body = file.gzipped()
	}
	_, _ = w.Write(body) // the browser has gone
}

// templates holds each page within the layout, by the name of its file.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"asset":     assetLink,
		"chance":    chance,
		"shortfall": shortfall,
		"strength":  strength,
		"join":      strings.Join,
		"clip":      text.Clip,
		"count":     count,
		"date":      date,
		"minute":    func(t time.Time) string { return t.Format("2 Jan 2006, 15:04") },
		"number":    number,
		"percent":   percent,
		"list":      func(items ...any) []any { return items },
		"words":     func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
		"json": func(v any) (string, error) {
			encoded, err := json.Marshal(v)
			return string(encoded), err
		},
	}).ParseFS(files, "templates/*.html"))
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
