package wire

import (
	"errors"
	"net/url"
	"testing"
	"time"

	"github.com/rem-rag/remrag/memory"
)

func TestParseTime(t *testing.T) {
	for in, want := range map[string]string{
		"2025-03-01T09:30:00+13:00": "2025-03-01T09:30:00+13:00",
		"2025-03-01T09:30:00 13:00": "2025-03-01T09:30:00+13:00",
		"2025-03-01 09:30:00 -0500": "2025-03-01T09:30:00-05:00",
		"2025-03-01t09:30:00.25z":   "2025-03-01T09:30:00.25Z",
		"2025-03-01 09:30":          "2025-03-01T09:30:00Z",
		" 2025-03-01 ":              "2025-03-01T00:00:00Z",
		"01/03/2025":                "",
		"2025-02-30T00:00:00Z":      "",
	} {
		got, err := ParseTime(in, time.UTC)
		if (err != nil) != (want == "") || err == nil && got.Format(time.RFC3339Nano) != want {
			t.Errorf("ParseTime(%q) = %v, %v; want %q", in, got, err, want)
		}
	}
}

func TestEncodings(t *testing.T) {
	var owner memory.Owner
	if err := Decode([]byte("\uFEFF"+`{"user": "Zoë"}`), &owner); err != nil || owner.User != "Zoë" {
		t.Errorf("after a byte order mark, got %q, %v", owner.User, err)
	}
	if err := DecodeQuery(url.Values{"user": {"Zo\xeb"}}, &owner); !errors.Is(err, memory.ErrInvalid) {
		t.Errorf("from Latin-1, got %q, %v", owner.User, err)
	}
}

func FuzzDecodeBlamesAField(f *testing.F) {
	f.Add(`{"messages": [{"user": "u", "time": "2025-03-01", "metadata": {"a": [1]}}, null], "wait": true}`)
	f.Add(`{"messages": [{"tags": [1]}]}`)
	f.Add(`[`)
	f.Fuzz(func(t *testing.T, data string) {
		err := Decode([]byte(data), new(memory.Batch))
		if blamed, ok := errors.AsType[*memory.FieldError](err); err != nil && (!ok || blamed.Field == "") {
			t.Errorf("%v names no field", err)
		}
	})
}
