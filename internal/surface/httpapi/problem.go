package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/rem-rag/remrag/memory"
)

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

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	problem := ProblemOf(err)
	if problem.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		s.cfg.Logger.Error("request failed", "route", r.Pattern, "error", err)
	}
	writeProblem(w, problem.Status, problem.Field, problem.Detail)
}

func writeProblem(w http.ResponseWriter, status int, field, detail string) {
	body, _ := json.Marshal(Problem{Title: http.StatusText(status), Status: status, Detail: detail, Field: field}) // strings always marshal
	writeJSON(w, status, "application/problem+json", body)
}
