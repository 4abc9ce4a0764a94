package demo

import (
	"cmp"
	_ "embed" // the rewordings
	"regexp"
	"strings"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/memory"
)

// rewordings has a line "pattern => replacement" for each of the generator's wordings that the reader
// gets wrong in the default history. The generator keeps them, since it is there to measure.
//
//go:embed rewordings.txt
var rewordings string

// history returns the generator's, with the user's turns put plainly.
func history(plan bench.Plan) (*bench.Set, error) {
	plan.Messages = cmp.Or(plan.Messages, Messages)
	set, err := bench.Generate(plan)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(rewordings) {
		pattern, plain, _ := strings.Cut(strings.TrimSpace(line), " => ")
		wording := regexp.MustCompile(pattern)
		for i, m := range set.Messages {
			if m.Role == memory.RoleUser {
				set.Messages[i].Text = wording.ReplaceAllString(m.Text, plain)
			}
		}
	}
	return set, nil
}
