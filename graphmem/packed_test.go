package graphmem

import (
	"slices"
	"testing"

	"github.com/rem-rag/remrag/memory"
)

func FuzzPacked(f *testing.F) {
	f.Add("My sister lives in Ghent. I work at Acme with Dr. Abara's son. I want to learn Spanish.")
	f.Add("\x01\xff\xff")
	f.Fuzz(func(t *testing.T, s string) {
		want := Extract(memory.Episode{Message: memory.Message{Text: s}}).Relations
		packed := pack(want)
		if got, err := unpack(packed); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%v came back as %v, error %v", want, got, err)
		}
		if len(packed) > 0 {
			if _, err := unpack(packed[:len(packed)-1]); err == nil {
				t.Fatal("a row that was cut short was read")
			}
		}
		_, _ = unpack([]byte(s)) // any bytes may be refused, but none may panic
	})
}
