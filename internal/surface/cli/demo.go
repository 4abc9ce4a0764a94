package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/surface/demo"
)

const (
	demoWidth = 78
	// demoExamples is how many questions are printed with their blocks.
	demoExamples = 4
)

func (a *app) demoCommand() *cobra.Command {
	var (
		plan    bench.Plan
		serve   bool
		options serveOptions
	)
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch remrag remember a generated year, in a scratch store", Args: cobra.NoArgs,
		Long: "Store a generated history, sleep on it, and answer questions about it beside\n" +
			"retrieval from the raw chat. Your own store, servers and webhooks are left alone.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, cfg := cmd.Context(), a.settings.engine
			if cfg.Logger, err = a.logger(); err != nil {
				return err
			}
			cfg.Progress = a.bars.update
			store, err := demo.Open(ctx, cfg)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, store.Close()) }()
			if store.Offline != nil {
				a.note("%s\n", wrap("", "", "The embedding model is not available, so this demo recalls by keyword alone, and less well. "+
					"The cause: "+store.Offline.Error()))
				cfg.Embedding.Provider = "none"
			}
			a.note("Streaming %d generated messages into a scratch store...", plan.Messages)
			report, err := store.Play(ctx, plan, a.bars.update)
			if ctx.Err() != nil {
				return errors.New("interrupted; the demo leaves nothing behind")
			}
			if err != nil {
				return err
			}
			if err := a.print(report, func() { a.showDemo(report, serve) }); err != nil || !serve {
				return err
			}
			return a.serve(ctx, store.Engine, cfg, options)
		},
	}
	cmd.Flags().IntVarP(&plan.Messages, "messages", "n", demo.Messages, "how many messages to generate")
	cmd.Flags().Uint64Var(&plan.Seed, "seed", 1, "another seed gives another history")
	cmd.Flags().BoolVar(&serve, "serve", false, "stay up afterwards, with the dashboard and the API on the scratch store")
	cmd.Flags().IntVar(&options.port, "port", 8000, "the port for --serve, or 0 for any free one")
	fromEnvironment(cmd.Flags(), "port")
	options.host = "127.0.0.1"
	options.announce = func(url string) {
		tell := a.say
		if a.json {
			tell = a.note
		}
		tell("\nThe dashboard is at %s\nPress Ctrl-C to stop, which deletes the scratch store.", url)
	}
	return cmd
}

// The styles of the demo's lines, as a terminal's SGR codes.
const stylePlain, styleBold, styleDim, styleGood, styleBad = "", "1", "2", "32", "31"

// styled is say, in a style if stdout is a terminal that shows one.
func (a *app) styled(style, text string) {
	out, ok := a.stdout.(*os.File)
	if text = printable(text); style != stylePlain && ok && term.IsTerminal(int(out.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "" && os.Getenv("TERM") != "dumb" {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(a.stdout, text)
}

func (a *app) showDemo(r demo.Report, serving bool) {
	paragraph := func(format string, args ...any) { a.say("\n%s", wrap("", "", fmt.Sprintf(format, args...))) }
	heading := func(title string) {
		a.styled(styleBold, "\n── "+title+" "+strings.Repeat("─", demoWidth-4-len(title)))
	}
	s := r.Stats
	paragraph("remrag heard %s from %s to %s, and drew %s and %s from them. In %s it wrote %d summaries and archived all or part of %s, so it now searches %d%% of the text.",
		count(s.Messages, "message"), r.From.Format("January"), r.To.Format("January 2006"), count(s.Facts, "fact"), count(s.Procedures, "procedure"),
		count(r.Sleeps, "sleep"), s.Summaries, count(s.Archived, "message"), (100*s.ActiveChars+r.SaidChars/2)/r.SaidChars)
	if r.Profile != "" {
		heading("The profile, for a system prompt")
		for line := range strings.Lines(r.Profile) {
			a.say("%s", wrap("    ", "      ", line))
		}
	}
	paragraph("Before each reply an agent gets a block of at most %d characters. Below are some, beside what the best search of the raw chat finds. "+
		"+ marks a line that is needed, and ! one that is no longer true.", r.MaxChars)
	for i, example := range r.Examples[:min(len(r.Examples), demoExamples)] {
		heading(example.Topic)
		a.styled(styleBold, wrap("> ", "  ", example.Question))
		a.showReply(example.Replies[0], i == 0, 0)
		a.showReply(example.Replies[1], false, 3)
	}
	heading("Questions for which the block is right")
	a.showScores(r.Comparison)
	paragraph("The examples are chosen to show where remrag does better; the table counts its misses too. " +
		"It is one synthetic history, and judges what is retrieved, not a model's answer. " +
		"The raw chat has no notion of steps, so it cannot score on workflows. docs/benchmarks.md has figures on public data.")
	if !serving {
		a.say("\nNext:\n" +
			"  remrag demo --serve     explore this history in the dashboard\n" +
			"  remrag ingest --user me --text \"I prefer dark mode for all UI work\"\n" +
			"  remrag query  --user me --text \"What theme do I prefer?\"")
	}
}

// showReply prints the first head lines of a block, those that bear on the question
// and, with frame, all that stands before what was recalled.
func (a *app) showReply(reply demo.Reply, frame bool, head int) {
	style, sign := styleBad, "✗"
	if reply.Right {
		style, sign = styleGood, "✓"
	}
	a.styled(style, fmt.Sprintf("\n%s %s %s", sign, reply.System, reply.Verdict))
	hidden := 0
	for i, line := range reply.Lines {
		switch {
		case line.Stale:
			a.styled(styleBad, wrap("  ! ", "      ", line.Text))
		case line.Needed:
			a.styled(styleGood, wrap("  + ", "      ", line.Text))
		case line.Outdated:
			a.styled(stylePlain, wrap("    ", "      ", line.Text))
		case frame || i < head:
			a.styled(styleDim, "    "+text.Clip(line.Text, demoWidth-4))
		default:
			hidden++
		}
		frame = frame && !strings.HasPrefix(line.Text, "# Recalled")
	}
	if hidden > 0 {
		a.styled(styleDim, "    ("+count(hidden, "other line")+" not shown)")
	}
}

func (a *app) showScores(c demo.Comparison) {
	row := func(style, topic, questions string, cells []string) {
		line := fmt.Sprintf("%-20s%6s", topic, questions)
		for i, cell := range cells {
			line += fmt.Sprintf("%*s", max(len(c.Systems[i]), 6)+3, cell)
		}
		a.styled(style, line)
	}
	row(stylePlain, "", "asked", c.Systems)
	for i, score := range c.Scores {
		cells := each.Map(score.Right, strconv.Itoa)
		style := stylePlain
		if i == len(c.Scores)-1 {
			style = styleBold
		}
		row(style, score.Topic, strconv.Itoa(score.Questions), cells)
	}
}

// wrap breaks text into lines of demoWidth, which begin with first and then with rest.
func wrap(first, rest, text string) string {
	var lines []string
	line, space := first, ""
	for word := range strings.FieldsSeq(text) {
		if space != "" && utf8.RuneCountInString(line+space+word) > demoWidth {
			lines, line, space = append(lines, line), rest, ""
		}
		line, space = line+space+word, " "
	}
	return strings.Join(append(lines, line), "\n")
}
