package dashboard

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"embed"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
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
