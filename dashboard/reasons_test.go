package dashboard

import (
	"reflect"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/memory"
)

func TestEveryReasonHasWords(t *testing.T) {
	for _, c := range []struct {
		of    any
		field string
		words map[string]string
	}{{memory.Line{}, "Reason", lineReasons}, {memory.Dropped{}, "Reason", dropReasons}, {memory.Trace{}, "Silence", silences}, {memory.Outlook{}, "Stays", stays}} {
		field, _ := reflect.TypeOf(c.of).FieldByName(c.field)
		for reason := range strings.SplitSeq(field.Tag.Get("enum"), ",") {
			if c.words[reason] == "" {
				t.Errorf("%T has no words for %q", c.of, reason)
			}
		}
	}
	for feature := range rank.NumFeatures {
		if parts[feature.String()] == "" {
			t.Errorf("there are no words for the part %s", feature)
		}
	}
}
