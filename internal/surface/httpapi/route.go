package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// MaxBodyBytes is the size limit of a request's body.
const MaxBodyBytes = 32 << 20

// bodyWait is how long a client may take to send a body.
const bodyWait = 2 * time.Minute

// An operation is what the OpenAPI document needs to know of a route.
type operation struct {
	method, path, summary string
	// in lists the shapes that a request may take.
	in  []reflect.Type
	out reflect.Type
}

func hasBody(method string) bool { return method != http.MethodGet && method != http.MethodDelete }

// route serves an engine method. Its request is read from the JSON body, or
// for GET and DELETE from the query. A :name in path fills the field of that name.
func route[In, Out any](s *Server, method, path, summary string, call func(*engine.Engine, context.Context, In) (Out, error)) {
	s.operations = append(s.operations, operation{method, path, summary, []reflect.Type{reflect.TypeFor[In]()}, reflect.TypeFor[Out]()})
	s.answer(method, path, func(w http.ResponseWriter, r *http.Request) (any, error) {
		var in In
		if err := bind(w, r, &in); err != nil {
			return nil, err
		}
		return call(EngineOf(r.Context()), r.Context(), in)
	})
}

// answer serves what run returns: its result as JSON, or its error as a problem.
func (s *Server) answer(method, path string, run func(http.ResponseWriter, *http.Request) (any, error)) {
	s.handle(method, path, func(w http.ResponseWriter, r *http.Request) {
		out, err := run(w, r)
		s.reply(w, r, http.StatusOK, out, err)
	})
}

func bind(w http.ResponseWriter, r *http.Request, in any) error {
	if hasBody(r.Method) {
		body, err := ReadBody(w, r)
		if err == nil && len(body) > 0 {
			err = wire.Decode(body, in)
		}
		if err != nil {
			return err
		}
	}
	return bindURL(r, in)
}

func bindURL(r *http.Request, in any) error {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return memory.Errorf(memory.ErrInvalid, "query", "%v; percent-encode it", err)
	}
	segments := strings.Split(r.URL.EscapedPath(), "/")
	for i, segment := range strings.Split(r.Pattern, "/") {
		if name, ok := strings.CutPrefix(segment, ":"); ok {
			value, _ := url.PathUnescape(segments[i]) // EscapedPath is always valid
			values.Set(name, value)
		}
	}
	return wire.DecodeQuery(values, in)
}

// ReadBody reads a request's body, up to [MaxBodyBytes].
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := func() error {
		return memory.Errorf(memory.ErrTooLarge, "body", "it is over the limit of %d MB; send it in parts", MaxBodyBytes>>20)
	}
	// Deadlines are unsupported only by test recorders.
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(bodyWait))
	defer func() { _ = controller.SetReadDeadline(time.Time{}) }()
	if r.ContentLength > MaxBodyBytes {
		// A client that sends before it listens would see a reset in place of our reply.
		if r.Header.Get("Expect") == "" {
			_ = controller.SetReadDeadline(time.Now().Add(time.Second))
			_, _ = io.CopyN(io.Discard, r.Body, 4*MaxBodyBytes)
		}
		return nil, tooLarge()
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, memory.Errorf(memory.ErrInvalid, "body", "it was cut off (%v); send it again", err)
	}
	return body, nil
}

func (s *Server) reply(w http.ResponseWriter, r *http.Request, status int, out any, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(out)
	}
	if err != nil {
		s.fail(w, r, err)
		return
	}
	s.metrics.observeReply(out)
	writeJSON(w, status, "application/json", body)
}

func writeJSON(w http.ResponseWriter, status int, mediaType string, body []byte) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a client that has gone needs no reply
}

// A Problem is an error as RFC 9457 writes it.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"The cause and the next step."`
	Field  string `json:"field,omitempty" doc:"The field at fault, such as messages[2].time."`
}

// StatusOf returns the HTTP status for an engine's error.
func StatusOf(err error) int {
	switch {
	case errors.Is(err, memory.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, memory.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, memory.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, memory.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, memory.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, memory.ErrUnavailable), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// ProblemOf returns an engine's error as a client may see it.
func ProblemOf(err error) Problem {
	status := StatusOf(err)
	problem := Problem{Title: http.StatusText(status), Status: status, Detail: err.Error()}
	if blamed, ok := errors.AsType[*memory.FieldError](err); ok {
		problem.Field = blamed.Field
	}
	if status == http.StatusInternalServerError {
		problem.Detail = "remrag failed unexpectedly; the server's log has the cause"
	}
	return problem
}

// report is [ProblemOf], and logs a failure that is ours.
func (s *Server) report(r *http.Request, err error) Problem {
	problem := ProblemOf(err)
	if problem.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		s.cfg.Logger.Error("request failed", "route", r.Pattern, "error", err)
	}
	return problem
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	problem := s.report(r, err)
	writeProblem(w, problem.Status, problem.Field, problem.Detail)
}

func writeProblem(w http.ResponseWriter, status int, field, detail string) {
	body, _ := json.Marshal(Problem{Title: http.StatusText(status), Status: status, Detail: detail, Field: field}) // strings always marshal
	writeJSON(w, status, "application/problem+json", body)
}
