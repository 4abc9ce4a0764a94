package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) memoryCommand() *cobra.Command {
	var user string
	show := func(s memory.Switch) { a.say("%s", map[bool]string{true: "on", false: "off"}[*s.On]) }
	return userCommand(&user, &cobra.Command{
		Use:       "memory --user USER [on | off]",
		Short:     "Switch a user's memory on or off, or show which it is",
		Long:      "While a user's memory is off, nothing of theirs is stored or recalled.\nWhat was stored before stays until you forget it.",
		ValidArgs: []string{"on", "off"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return call(a, cmd, (*engine.Engine).MemorySwitch, memory.Owner{User: user}, show)
			}
			if len(args) > 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
				return fmt.Errorf("%.40q is unknown; give on, off, or nothing to see which it is", strings.Join(args, " "))
			}
			return call(a, cmd, (*engine.Engine).SwitchMemory, memory.Switch{User: user, On: new(args[0] == "on")}, show)
		},
	})
}

func (a *app) noteRedacted(redacted memory.Redacted) {
	if len(redacted) > 0 {
		a.note("Redacted: %s.", tally(redacted))
	}
}

// tally writes counts as "card 1, token 2".
func tally[K ~string](counts map[K]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	if parts == nil {
		return "none"
	}
	return strings.Join(parts, ", ")
}
