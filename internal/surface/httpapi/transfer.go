package httpapi

import (
	"bytes"
	"cmp"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rem-rag/remrag/memory"
)

const linesType = "application/x-ndjson"

// describeTransfer documents the two routes whose bodies are files, and whose requests stand in the query.
func describeTransfer(document *huma.OpenAPI, schemas huma.Registry) {
	file := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	describe := func(path, summary string, in reflect.Type) *huma.Operation {
		return operation{http.MethodGet, path, summary, []reflect.Type{in}, reflect.TypeFor[memory.Imported]()}.describe(schemas)
	}
	importing := describe("/import", "Import the file that is the body, in any format that remrag knows", reflect.TypeFor[memory.Import]())
	importing.Method, importing.OperationID = http.MethodPost, "post-import"
	importing.RequestBody = &huma.RequestBody{Required: true, Content: content("application/octet-stream", file)}
	exporting := describe("/export", "Get all that is stored of a user, as JSON Lines", reflect.TypeFor[memory.Owner]())
	exporting.Responses["200"].Content = content(linesType, file)
	document.AddOperation(importing)
	document.AddOperation(exporting)
}

func importFile(w http.ResponseWriter, r *http.Request) (any, error) {
	var request memory.Import
	body, err := ReadBody(w, r)
	if err := cmp.Or(err, bindURL(r, &request)); err != nil {
		return nil, err
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		return nil, memory.Errorf(memory.ErrInvalid, "body", "it is a form; send the file itself, as curl --data-binary @FILE does")
	}
	return EngineOf(r.Context()).Import(r.Context(), bytes.NewReader(body), request)
}

// export streams. If it fails midway it breaks the connection, so that a part is not taken for the whole.
func (s *Server) export(w http.ResponseWriter, r *http.Request) {
	var owner memory.Owner
	ctx, out := r.Context(), &impatientWriter{w: w}
	err := bindURL(r, &owner)
	if err == nil {
		w.Header().Set("Content-Type", linesType)
		err = EngineOf(ctx).Export(ctx, out, owner)
		out.allow(time.Time{})
	}
	switch {
	case err == nil:
	case out.begun:
		s.cfg.Logger.Warn("an export was cut off", "error", err)
		panic(http.ErrAbortHandler)
	default:
		s.fail(w, r, err)
	}
}

// An impatientWriter gives up on a client that has stopped reading, which would hold a snapshot open.
type impatientWriter struct {
	w     http.ResponseWriter
	begun bool
}

func (w *impatientWriter) Write(p []byte) (int, error) {
	w.begun = true
	w.allow(time.Now().Add(bodyWait))
	return w.w.Write(p)
}

func (w *impatientWriter) allow(until time.Time) {
	_ = http.NewResponseController(w.w).SetWriteDeadline(until) // unsupported only by test recorders
}
