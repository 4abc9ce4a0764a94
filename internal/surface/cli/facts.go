package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) factsCommand() *cobra.Command {
	var q memory.FactQuery
	showFacts := pageTable(a, "No facts.", factRow)
	cmd := userCommand(&q.User, &cobra.Command{
		Use: "facts --user USER", Short: "List what holds about a user; assert, correct, pin or retract a fact", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Facts, &q, showFacts),
	})
	cmd.Flags().StringVar(&q.Project, "project", "", "add this project's facts")
	timeFlag(cmd, &q.AsOf, "as-of", "the facts as they stood then")
	choiceFlag(cmd, &q.Kind, "kind", "only this kind", "profile", "preference", "rule", "goal", "decision", "commitment")
	cmd.Flags().StringVar(&q.Subject, "subject", "", "only those about this speaker")
	cmd.Flags().BoolVar(&q.History, "history", false, "add the facts that no longer hold")
	choiceFlag(cmd, &q.Status, "status", "only those with this status", "current", "replaced", "retracted", "expired", "hidden", "open", "done")
	pagingFlags(cmd, &q.Paging)
	cmd.AddCommand(
		itemCommand(a, "timeline", "Show what a fact replaced, and what replaced it", (*engine.Engine).Timeline, showFacts),
		a.assertCommand(),
		a.correctFactCommand(),
		itemCommand(a, "pin", "Keep a fact current, and in every block", (*engine.Engine).PinFact, a.showFact),
		itemCommand(a, "unpin", "Undo pin", (*engine.Engine).UnpinFact, a.showFact),
		itemCommand(a, "retract", "Withdraw a fact as untrue", (*engine.Engine).RetractFact, a.showFact),
		itemCommand(a, "restore", "Undo retract, or reopen a fact that was wrongly closed", (*engine.Engine).RestoreFact, a.showFact),
		a.doubtsCommand(),
		a.settleCommand(),
	)
	return cmd
}

func (a *app) assertCommand() *cobra.Command {
	var in memory.Assertion
	cmd := userCommand(&in.User, &cobra.Command{
		Use: "assert --user USER --text TEXT", Short: "Enter a fact by hand",
		PreRunE: a.readText(&in.Text),
		RunE:    calls(a, (*engine.Engine).AssertFact, &in, a.showFact),
	})
	cmd.Flags().StringVar(&in.Text, "text", "", "the fact, or - to read it from stdin")
	choiceFlag(cmd, &in.Kind, "kind", "its kind, if not the one its words suggest", "profile", "preference", "rule", "goal", "decision")
	choiceFlag(cmd, &in.Rule, "rule", "make it a rule of this kind", "safety", "access", "diet", "prohibition", "instruction")
	cmd.Flags().StringVar(&in.Speaker, "speaker", "", "whom it is about, where several talk")
	cmd.Flags().StringVar(&in.Project, "project", "", "the only project where it holds")
	timeFlag(cmd, &in.Time, "time", "since when it holds (default now)")
	return cmd
}

func (a *app) correctFactCommand() *cobra.Command {
	var c memory.FactCorrection
	cmd := userCommand(&c.User, &cobra.Command{
		Use: "correct --user USER ID --text TEXT", Short: "Replace a fact with one entered by hand", Args: oneID,
		PreRunE: a.readCorrection(&c.ID, &c.Text),
		RunE:    calls(a, (*engine.Engine).CorrectFact, &c, a.showFact),
	})
	cmd.Flags().StringVar(&c.Text, "text", "", "what holds instead, or - to read it from stdin")
	timeFlag(cmd, &c.Time, "time", "since when (default now)")
	return cmd
}

func (a *app) doubtsCommand() *cobra.Command {
	var q memory.DoubtQuery
	cmd := userCommand(&q.User, &cobra.Command{
		Use: "doubts --user USER", Short: "List facts that may contradict each other", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Doubts, &q, func(page memory.Page[memory.Doubt]) {
			if len(page.Items) == 0 {
				a.note("No doubts.")
			}
			var rows [][]string
			for _, d := range page.Items {
				rows = append(rows, append([]string{fmt.Sprintf("%.2f", d.Score)}, factRow(d.Earlier)...), append([]string{""}, factRow(d.Later)...))
			}
			a.table(rows)
		}),
	})
	cmd.Flags().StringVar(&q.Project, "project", "", "add this project's facts")
	cmd.Flags().IntVar(&q.Limit, "limit", 0, "the most pairs to show (default 100)")
	return cmd
}

func (a *app) settleCommand() *cobra.Command {
	var s memory.Settlement
	cmd := userCommand(&s.User, &cobra.Command{
		Use: "settle --user USER EARLIER LATER", Short: "Say that both facts of a doubt hold, or that the later replaces the earlier", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, ids []string) error {
			s.Earlier, s.Later = ids[0], ids[1]
			return call(a, cmd, (*engine.Engine).SettleDoubt, s, a.showFact)
		},
	})
	cmd.Flags().BoolVar(&s.Replaces, "replaces", false, "the later replaces the earlier")
	return cmd
}

func (a *app) showFact(f memory.Fact) { a.table([][]string{factRow(f)}) }

func factRow(f memory.Fact) []string {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(f.Subject != "user", f.Subject)
	note(f.Rule != "", string(f.Rule))
	note(f.Project != "", "in "+f.Project)
	note(f.Basis != memory.BasisStated, string(f.Basis))
	note(f.Pinned, "pinned")
	note(f.Corrected, "a mistake")
	note(len(f.Sources) > 1, count(len(f.Sources), "source"))
	note(f.Status == memory.FactOpen || f.Status == memory.FactDone, string(f.Status))
	if f.Status == memory.FactCurrent {
		note(!f.ValidTo.IsZero(), "until "+f.ValidTo.Format(time.DateOnly))
	} else {
		note(!f.ValidTo.IsZero(), string(f.Status)+" "+f.ValidTo.Format(time.DateOnly))
	}
	note(f.About != f.Subject, "about "+f.About)
	note(f.Value != "" && f.Kind != memory.FactCommitment, string(f.Attribute)+": "+f.Value)
	text := text.Clip(f.Standalone(), 100)
	if len(notes) > 0 {
		text += " (" + strings.Join(notes, ", ") + ")"
	}
	return []string{f.ID, f.ValidFrom.Format(time.DateOnly), string(f.Kind), text}
}

// rulesValue reads the kinds of rule that users may set.
func rulesValue(kinds *[]memory.RuleKind) parsed {
	return parsed{"list", func(s string) error {
		*kinds = []memory.RuleKind{}
		for name := range strings.SplitSeq(s, ",") {
			switch name = strings.TrimSpace(name); name {
			case "all":
				*kinds = append(*kinds, memory.RuleKinds()...)
			case "none", "":
			default:
				*kinds = append(*kinds, memory.RuleKind(name))
			}
		}
		return nil
	}}
}

func attributesValue(attributes *[]memory.CustomAttribute) parsed {
	return parsed{"list", func(s string) error {
		for item := range strings.SplitSeq(s, ";") {
			name, means, _ := strings.Cut(item, "=")
			name, single := strings.CutSuffix(strings.TrimSpace(name), "(one)")
			if strings.TrimSpace(item) != "" {
				*attributes = append(*attributes, memory.CustomAttribute{Name: memory.Attribute(strings.TrimSpace(name)), Means: strings.TrimSpace(means), Single: single})
			}
		}
		return nil
	}}
}
