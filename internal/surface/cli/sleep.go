package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func declareSleep(flags *pflag.FlagSet, s *engine.Sleep) {
	flags.Var(everyValue(&s.Every), "sleep-every", "sleep after this many new messages of a user, or 0 for never (default 200)")
	flags.Var(periodValue(&s.Quiet, -1), "sleep-quiet", "under serve, sleep once a user is silent for this long, or 0 for never (default 30m)")
	flags.Var(periodValue(&s.ArchiveRetention, 0), "archive-retention", "have sleep erase text that faded this long ago, such as 90d (default: never)")
	flags.Var(periodValue(&s.Retention, 0), "retention", "have sleep erase every message that was said this long ago (default: never)")
}

// everyValue reads 0 as never, which the engine writes as a negative number.
func everyValue(every *int) parsed {
	return parsed{"count", func(s string) error {
		n, err := strconv.Atoi(s)
		if err != nil || n < 0 {
			return errors.New("want a number of messages, or 0 for never")
		}
		*every = cmp.Or(n, -1)
		return nil
	}}
}

// periodValue is a duration that may be given in days. It stores never for 0.
func periodValue(value *time.Duration, never time.Duration) parsed {
	return parsed{"duration", func(s string) error {
		period, err := time.ParseDuration(s)
		if days, found := strings.CutSuffix(s, "d"); found {
			var n uint64
			n, err = strconv.ParseUint(days, 10, 16)
			period = time.Duration(n) * 24 * time.Hour
		}
		if err != nil || period < 0 {
			return errors.New("want a time such as 90d, 12h or 30m, or 0 for never")
		}
		*value = cmp.Or(period, never)
		return nil
	}}
}

func (a *app) consolidateCommand() *cobra.Command {
	var r memory.SleepRequest
	cmd := userCommand(&r.User, &cobra.Command{
		Use: "consolidate [--user USER] [--dry-run]", Aliases: []string{"sleep"}, Args: cobra.NoArgs,
		Short: "Sleep: merge, summarize and let trivia fade, for one user or for all",
		RunE: calls(a, (*engine.Engine).Consolidate, &r, func(r memory.SleepReport) { a.showSleep(r, listedChanges) }, func(r memory.SleepReport) error {
			if !r.Contract.OK {
				return errors.New("a pass would have broken its contract, and changed nothing")
			}
			return nil
		}),
	})
	cmd.Flags().BoolVar(&r.DryRun, "dry-run", false, "report what would happen, and change nothing")
	timeFlag(cmd, &r.Now, "now", "the reference for ages")
	cmd.AddCommand(a.undoCommand(), browseCommand(a, "reports", "List a user's past passes, or show one",
		(*engine.Engine).Sleeps, pageTable(a, "No sleep has changed anything yet.", passRow),
		(*engine.Engine).SleepReport, func(r memory.SleepReport) { a.showSleep(r, 100) }))
	return cmd
}

func (a *app) undoCommand() *cobra.Command {
	var owner memory.Owner
	return userCommand(&owner.User, &cobra.Command{
		Use: "undo --user USER", Short: "Reverse a user's last pass", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Undo, &owner, func(r memory.SleepReport) {
			a.say("Undid the sleep of %s: %s.", minute(r.Ran), describeCounts(r.SleepCounts))
			for _, warning := range r.Warnings {
				a.note("%s", warning)
			}
		}),
	})
}

func describeCounts(n memory.SleepCounts) string {
	var parts []string
	for _, part := range []struct {
		verb string
		n    int
	}{
		{"merged", n.Merged}, {"summarized", n.Summarized}, {"faded", n.Faded}, {"shortened", n.Shortened},
		{"resolved", n.Resolved}, {"promoted", n.Promoted}, {"inferred", n.Inferred}, {"purged", n.Purged},
	} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.n, part.verb))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing changed")
}

func passRow(r memory.SleepReport) []string {
	what := describeCounts(r.SleepCounts)
	if r.Undone {
		what += " (undone)"
	} else if !r.Contract.OK {
		what = "refused by the contract"
	}
	return []string{r.ID, r.User, minute(r.Ran), what}
}

// listedChanges is how many entries of each list a fresh report shows.
const listedChanges = 8

func (a *app) showSleep(r memory.SleepReport, limit int) {
	if r.DryRun {
		a.say("Dry run: this is what sleep would do.")
	}
	a.say("Reviewed %s: %s.", count(r.Reviewed, "message"), describeCounts(r.SleepCounts))
	a.say("Active characters: %d before, %d after.", r.CharsBefore, r.CharsAfter)
	if r.Contract.OK {
		a.say("The contract holds (%s).", count(r.Contract.Checked, "check"))
	}
	for _, reason := range r.Contract.Broken {
		a.say("The contract would be broken: %s.", reason)
	}
	showList(a, "Merged", r.Merges, r.Merged, limit, func(f memory.Fading) []string { return []string{f.ID, "into " + f.Into, text.Clip(f.Text, 60)} })
	showList(a, "Summaries", r.Summaries, r.Summarized, limit, func(s memory.SummaryNote) []string {
		return []string{s.ID, s.Title, count(s.Sources, "source"), s.Reason}
	})
	showList(a, "Faded", r.Fades, r.Faded+r.Shortened, limit, func(f memory.Fading) []string { return []string{f.ID, text.Clip(f.Text, 50), f.Reason} })
	showList(a, "Contradictions", r.Doubts, len(r.Doubts), limit, func(c memory.Conflict) []string {
		verdict := "both kept"
		if c.Resolved {
			verdict = "resolved"
		}
		return []string{verdict, text.Clip(c.Was, 50), text.Clip(c.Is, 50)}
	})
	if len(r.Passes) > 0 {
		a.say("")
		a.table(each.Map(r.Passes, passRow))
	}
	for _, warning := range r.Warnings {
		a.note("%s", warning)
	}
	if r.ID != "" && r.Contract.OK && limit == listedChanges {
		a.note("More: remrag consolidate reports --user %q %s", r.User, r.ID)
	}
}

// showList prints the first few of total entries under a title.
func showList[T any](a *app, title string, entries []T, total, limit int, row func(T) []string) {
	if len(entries) == 0 {
		return
	}
	a.say("\n%s:", title)
	rows := each.Map(entries[:min(limit, len(entries))], func(entry T) []string { return append([]string{""}, row(entry)...) })
	a.table(rows)
	if total > len(rows) {
		a.say("  and %d more", total-len(rows))
	}
}

func (a *app) summariesCommand() *cobra.Command {
	show := func(s memory.Summary) { a.say("%s, from %s\n%s\n", s.ID, count(len(s.Sources), "message"), s.Text) }
	return browseCommand(a, "summaries", "List the summaries that sleep wrote, or show one with its sources",
		(*engine.Engine).Summaries, func(page memory.Page[memory.Summary]) {
			if len(page.Items) == 0 {
				a.note("No summaries. `remrag consolidate` writes them.")
			}
			for _, s := range page.Items {
				show(s)
			}
		},
		(*engine.Engine).Summary, func(s memory.Summary) {
			show(s)
			a.say("Sources: %s", strings.Join(s.Sources, ", "))
		})
}

func (a *app) showFolded(f memory.Folded) {
	for _, reason := range f.Contract.Broken {
		a.note("Not folded: %s.", reason)
	}
	if f.Checkpoint != "" {
		a.note("The whole scratchpad is in checkpoint %s.", f.Checkpoint)
	}
	a.showSession(f.Session)
}

func (a *app) archiveCommand() *cobra.Command {
	var s memory.ArchiveSearch
	cmd := userCommand(&s.User, &cobra.Command{
		Use: "archive --user USER [WORDS]", Short: "List or search the messages that have faded",
		PreRunE: a.readText(&s.Text),
		RunE:    calls(a, (*engine.Engine).Archive, &s, pageTable(a, "Nothing found in the archive.", episodeRow)),
	})
	cmd.Flags().StringVar(&s.Text, "text", "", "words to look for")
	cmd.Flags().StringVar(&s.Project, "project", "", "only this project's")
	cmd.Flags().StringSliceVar(&s.Tags, "tags", nil, "only those that have all of these")
	pagingFlags(cmd, &s.Paging)
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var r memory.Restoration
	cmd := userCommand(&r.User, &cobra.Command{
		Use: "restore --user USER (ID... | --all)", Short: "Bring messages back from the archive",
		RunE: func(cmd *cobra.Command, args []string) error {
			r.IDs = args
			return call(a, cmd, (*engine.Engine).Restore, r,
				func(restored memory.Restored) { a.say("Restored %s.", count(restored.Restored, "message")) },
				func(restored memory.Restored) error { return errMissing(restored.Missing) })
		},
	})
	cmd.Flags().BoolVar(&r.All, "all", false, "restore the user's whole archive")
	return cmd
}

func (a *app) feedbackCommand() *cobra.Command {
	var f memory.Feedback
	cmd := userCommand(&f.User, &cobra.Command{
		Use: "feedback --user USER [--used ID] [--wrong ID]", Short: "Say which evidence helped and which misled", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Feedback, &f,
			func(noted memory.Noted) { a.say("Noted %d as used and %d as wrong.", noted.Used, noted.Wrong) },
			func(noted memory.Noted) error { return errMissing(noted.Missing) }),
	})
	cmd.Flags().StringArrayVar(&f.Used, "used", nil, "the `id` of evidence that helped; may be repeated")
	cmd.Flags().StringArrayVar(&f.Wrong, "wrong", nil, "the `id` of evidence that misled; may be repeated")
	cmd.Flags().StringVar(&f.TraceID, "trace-id", "", "the query that gave the evidence")
	timeFlag(cmd, &f.Time, "time", "when it was used")
	return cmd
}

func (a *app) importanceCommand() *cobra.Command {
	var l memory.StrengthListing
	cmd := userCommand(&l.User, &cobra.Command{
		Use: "importance --user USER [ID]", Short: "List messages by strength, or explain one's", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return call(a, cmd, (*engine.Engine).Importance, memory.Weighing{Item: memory.Item{User: l.User, ID: args[0]}, Now: l.Now}, a.showImportance)
			}
			return call(a, cmd, (*engine.Engine).Strengths, l, pageTable(a, "", func(m memory.Importance) []string {
				return []string{m.ID, fmt.Sprintf("%.3f", m.Strength), describeKind(m), text.Clip(m.Text, 80)}
			}))
		},
	})
	timeFlag(cmd, &l.Now, "now", "the reference for ages")
	cmd.Flags().BoolVar(&l.Weakest, "weakest", false, "start from the weakest")
	pagingFlags(cmd, &l.Paging)
	cmd.AddCommand(
		itemCommand(a, "pin", "Keep a message from fading", (*engine.Engine).PinMessage, a.showImportance),
		itemCommand(a, "unpin", "Let a pinned message fade again", (*engine.Engine).UnpinMessage, a.showImportance),
	)
	return cmd
}

func describeKind(m memory.Importance) string {
	switch {
	case m.Pinned:
		return "pinned"
	case m.Archived:
		return m.Kind + ", archived"
	}
	return m.Kind
}

func (a *app) showImportance(m memory.Importance) {
	rows := [][]string{
		{"text", m.Text},
		{"kind", fmt.Sprintf("%s, with a half-life of %.0f days", describeKind(m), m.HalfLifeDays)},
		{"strength", fmt.Sprintf("%.3f (passages fade below %.3f)", m.Strength, m.Threshold)},
		{"importance", fmt.Sprintf("%.3f", m.Importance)},
	}
	for _, part := range m.Parts {
		rows = append(rows, []string{part.Name, fmt.Sprintf("%+.2f × %.2f", part.Value, part.Weight)})
	}
	for _, r := range m.Reinforcements {
		rows = append(rows, []string{string(r.Kind), minute(r.Time)})
	}
	a.table(rows)
}
