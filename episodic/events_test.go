package episodic_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/memory"
)

func TestEvents(t *testing.T) {
	for _, c := range []struct {
		memory.Message
		want string
	}{
		{
			memory.Message{Text: "{{states: <<I>> [[had]] ((my cast)) off yesterday}}. {{asks: can <<@@Ilse@@>> [[swim]]?}}"},
			"states user have my cast false  02-29 []|asks Ilse swim  false  03-01 [Ilse]",
		},
		{
			memory.Message{Speaker: "Ana", Text: "{{states: Yesterday <<I>> [[built]] ((it))}} {{states negated failure: and could not [[ship]]}}"},
			"states Ana build it false  02-29 []|states  ship  true failure 02-29 []",
		},
		{
			memory.Message{Role: memory.RoleTool, Action: "deploy", Outcome: "ok", Text: "{{small_talk: hi}} {{states pending: <<it>> [[runs]] ((soon))}}"},
			"states tool deploy soon false ok 03-01 []",
		},
		{memory.Message{Text: "{{home: I moved to [[Ghent]] yesterday}}. Nice?"}, "states   Ghent false  02-29 []|asks    false  03-01 []"},
		{memory.Message{Action: "ping"}, "states user ping  false  03-01 []"},
	} {
		c.Time = time.Date(2024, 3, 1, 9, 0, 0, 0, time.UTC)
		var got []string
		for _, e := range episodic.Events(readertest.Read(c.Message)) {
			got = append(got, fmt.Sprintf("%s %s %s %s %t %s %s %v", e.Intent, e.Actor, e.Action, e.Object, e.Negated, e.Outcome, e.Time.Format("01-02"), e.Entities))
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s\ngives %q", c.Text, got)
		}
	}
}
