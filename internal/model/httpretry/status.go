package httpretry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A StatusError is a reply other than 2xx.
type StatusError struct {
	Host   string
	Status int
	// Code is the provider's short name for the error, such as model_not_found, or "".
	Code       string
	retryAfter time.Duration
	// tooLong is set if the provider's message blames the length of the input.
	tooLong bool
}

// overLimit finds how llama.cpp and Ollama explain their 500 for a long input.
var overLimit = regexp.MustCompile(`too large to process|context (size|length)`)

// NewStatusError reads a reply and its body. key is what the request was sent with.
func NewStatusError(host string, resp *http.Response, body []byte, key string) *StatusError {
	return &StatusError{host, resp.StatusCode, errorCode(body, key), retryAfter(resp.Header), overLimit.Match(body)}
}

// Refusal returns the answer in err if providers give it for one text and not for others.
// They give the same for wrong settings and for faults of their own, so only another text can tell.
func Refusal(err error) (*StatusError, bool) {
	status, ok := errors.AsType[*StatusError](err)
	return status, ok && slices.Contains([]int{
		http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity, http.StatusInternalServerError,
	}, status.Status)
}

// Answer says who answered what, without advice.
func (e *StatusError) Answer() string {
	text := fmt.Sprintf("%s answered %d %s", e.Host, e.Status, http.StatusText(e.Status))
	if e.Code != "" {
		text += " (" + e.Code + ")"
	}
	return text
}

func (e *StatusError) Error() string {
	text := e.Answer()
	switch {
	case e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden:
		return text + "; check the API key"
	case e.Status == http.StatusTooManyRequests:
		return text + "; check the account's rate limit and quota"
	case e.Passing():
		return text + "; try again later"
	}
	return text + "; check the base URL and the model's name"
}

// Passing reports whether the same request may succeed later.
func (e *StatusError) Passing() bool {
	return e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests ||
		e.Status >= http.StatusInternalServerError && e.Status != http.StatusNotImplemented && !e.tooLong
}

// errorCode returns the code or type in an OpenAI-style error, if it is a plain identifier.
func errorCode(reply []byte, key string) string {
	var parsed struct{ Error struct{ Code, Type string } }
	_ = json.Unmarshal(reply, &parsed) // any other shape has no code
	code := cmp.Or(parsed.Error.Code, parsed.Error.Type)
	odd := func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') }
	if len(code) > 40 || strings.ContainsFunc(code, odd) || key != "" && strings.Contains(code, key) {
		return ""
	}
	return code
}

// spentWindow finds the seconds until a spent quota returns, in a RateLimit header such as Hugging Face's.
var spentWindow = regexp.MustCompile(`\br=0; *t=(\d+)`)

func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if window := spentWindow.FindStringSubmatch(h.Get("RateLimit")); value == "" && window != nil {
		value = window[1]
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, time.Hour.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	return 0
}
