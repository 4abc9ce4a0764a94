package retrieval

import (
	"reflect"
	"testing"
)

func FuzzCursor(f *testing.F) {
	f.Add(Cursor{criteria: 7, newest: 9, last: result{3, 2, 1, -5}, ranked: []result{{key: -1, warrant: 6}, {key: 3, warrant: 2}}}.String())
	f.Add("next")
	f.Fuzz(func(t *testing.T, s string) {
		c, err := ParseCursor(s, 7)
		if err != nil {
			return
		}
		if again, err := ParseCursor(c.String(), 7); err != nil || !reflect.DeepEqual(again, c) || len(c.ranked) > rankedResults {
			t.Fatalf("%+v came back as %+v, error %v", c, again, err)
		}
	})
}
