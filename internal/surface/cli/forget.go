package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) forgetCommand() *cobra.Command {
	var erasure memory.Erasure
	cmd := userCommand(&erasure.User, &cobra.Command{
		Use:   "forget --user USER (ID... | --all)",
		Short: "Erase memories for good",
		RunE: func(cmd *cobra.Command, ids []string) error {
			erasure.IDs = ids
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				erased, err := e.Forget(cmd.Context(), erasure)
				if err != nil {
					return err
				}
				a.notePending(erased)
				return cmp.Or(a.print(erased, func() { a.showErased(cmd.Context(), e, erasure, erased) }), errMissing(erased.Missing))
			})
		},
	})
	cmd.Flags().BoolVar(&erasure.All, "all", false, "erase everything of this user's")
	cmd.Flags().BoolVar(&erasure.Copies, "copies", false, "also erase duplicates, and replies that repeat the words")
	cmd.Flags().BoolVar(&erasure.DryRun, "dry-run", false, "say what would happen, and change nothing")
	return cmd
}

func (a *app) showErased(ctx context.Context, e *engine.Engine, erasure memory.Erasure, erased memory.Erased) {
	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			a.say("\n%s:", title)
			a.table(rows)
		}
	}
	// A message that is gone, or cannot be read, is shown by its id alone.
	messageRow := func(id string) []string {
		m, err := e.Message(ctx, memory.Item{User: erasure.User, ID: id})
		if err != nil {
			return []string{id}
		}
		return []string{id, m.Time.Format(time.DateOnly), cmp.Or(m.Speaker, string(m.Role)), text.Clip(m.Text, 100)}
	}
	copies := slices.Concat(erased.Duplicates, erased.Echoes)
	if erased.DryRun {
		a.say("Would erase %d. Nothing was changed.", erased.Erased)
		isCopy := each.Set(copies)
		section("Messages that go", each.Map(each.Where(erased.Messages, func(id string) bool { return !isCopy[id] }), messageRow))
	} else {
		a.say("Erased %d.", erased.Erased)
	}
	fate := "stay"
	if erasure.Copies {
		fate = "go too"
	}
	section("Duplicates, which "+fate, each.Map(erased.Duplicates, messageRow))
	section("Replies that repeat the words, which "+fate, each.Map(erased.Echoes, messageRow))
	section("Facts that go", each.Map(erased.Facts, factRow))
	section("Facts that stay, since other messages state them", each.Map(erased.Remaining, factRow))
	section("Facts that hold again", each.Map(erased.Reopened, factRow))
	section("Facts that stop holding", each.Map(erased.Closed, factRow))
	switch {
	case len(copies) == 0 || erasure.Copies:
	case erased.DryRun:
		a.note("To take the copies too, add --copies.")
	default:
		a.note("The words are still in %s. To erase those too, forget them by id.", count(len(copies), "other message"))
	}
}

func (a *app) notePending(erased memory.Erased) {
	if len(erased.Pending) > 0 {
		a.note("warning: hidden, but a copy is still to be removed from: %s", strings.Join(erased.Pending, ", "))
	}
}

// errMissing fails a command that was given ids that name nothing. It has acted on the others.
func errMissing(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return fmt.Errorf("ids: this user has no memory %q; see `remrag list`", ids)
}
