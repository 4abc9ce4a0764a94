package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// A method is one of the engine's, or a function like one.
type method[In, Out any] = func(*engine.Engine, context.Context, In) (Out, error)

// An action is a step of a command, as cobra calls it.
type action = func(cmd *cobra.Command, args []string) error

// withEngine opens the store for a short-lived command.
func (a *app) withEngine(ctx context.Context, fn func(*engine.Engine) error) error {
	return a.withConfig(func(cfg engine.Config) error {
		cfg.ShortLived = true
		return a.withOpen(ctx, cfg, fn)
	})
}

func (a *app) withOpen(ctx context.Context, cfg engine.Config, fn func(*engine.Engine) error) (err error) {
	e, err := engine.Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	return fn(e.As(engine.Access{Tenant: a.settings.tenant}))
}

// call runs an engine method and prints its result: as JSON, or else with show.
// A verdict may then fail the command for what the result says.
func call[In, Out any](a *app, cmd *cobra.Command, m method[In, Out], in In, show func(Out), verdicts ...func(Out) error) error {
	return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
		out, err := m(e, cmd.Context(), in)
		if err != nil {
			return err
		}
		err = a.print(out, func() { show(out) })
		for _, verdict := range verdicts {
			err = cmp.Or(err, verdict(out))
		}
		return err
	})
}

// calls is [call] for a request that a command's flags will fill in.
func calls[In, Out any](a *app, m method[In, Out], in *In, show func(Out), verdicts ...func(Out) error) action {
	return func(cmd *cobra.Command, _ []string) error { return call(a, cmd, m, *in, show, verdicts...) }
}

// callsBare is [calls] for a method that takes no request. Such a one is about the whole store.
func callsBare[Out any](a *app, m func(*engine.Engine, context.Context) (Out, error), show func(Out), verdicts ...func(Out) error) action {
	bare := func(e *engine.Engine, ctx context.Context, _ struct{}) (Out, error) { return m(e, ctx) }
	return calls(a, asOperator(bare), &struct{}{}, show, verdicts...)
}

// asOperator has m reach every tenant, whichever one the settings name.
func asOperator[In, Out any](m method[In, Out]) method[In, Out] {
	return func(e *engine.Engine, ctx context.Context, in In) (Out, error) {
		return m(e.As(engine.Access{}), ctx, in)
	}
}

// userCommand gives cmd the flag that names a user.
func userCommand(user *string, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(user, "user", "u", "", "whose memory")
	return cmd
}

// itemCommand runs an engine method on the one memory that its argument names.
func itemCommand[Out any](a *app, name, short string, m method[memory.Item, Out], show func(Out)) *cobra.Command {
	var user string
	return userCommand(&user, &cobra.Command{
		Use: name + " --user USER ID", Short: short, Args: oneID,
		RunE: func(cmd *cobra.Command, args []string) error {
			return call(a, cmd, m, memory.Item{User: user, ID: args[0]}, show)
		},
	})
}

// browseCommand lists a user's items of one kind, or shows the one that its
// argument names. Without showOne, that is printed as JSON.
func browseCommand[T any](a *app, name, short string, all method[memory.Owner, memory.Page[T]], showAll func(memory.Page[T]),
	one method[memory.Item, T], showOne func(T)) *cobra.Command {
	var user string
	return userCommand(&user, &cobra.Command{
		Use: name + " --user USER [ID]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return call(a, cmd, all, memory.Owner{User: user}, showAll)
			}
			a.json = a.json || showOne == nil
			return call(a, cmd, one, memory.Item{User: user, ID: args[0]}, showOne)
		},
	})
}

// readText is the step that replaces the value of --text with the text that was given, in whichever way.
func (a *app) readText(text *string) action {
	return func(_ *cobra.Command, args []string) (err error) {
		*text, err = a.textOf(*text, args)
		return err
	}
}

// readCorrection is readText for a command whose argument is an id.
func (a *app) readCorrection(id, text *string) action {
	return func(cmd *cobra.Command, args []string) error {
		*id = args[0]
		return a.readText(text)(cmd, nil)
	}
}

func pagingFlags(cmd *cobra.Command, paging *memory.Paging) {
	cmd.Flags().IntVar(&paging.Limit, "limit", 0, "the most items to show (default 100)")
	cmd.Flags().StringVar(&paging.Cursor, "cursor", "", "go on from where the last page ended")
}

// noteNext tells how to get the next page, if there is one.
func (a *app) noteNext(cursor string) {
	if cursor != "" {
		a.note("There are more: add --cursor %q", cursor)
	}
}

// choiceFlag declares a flag that the shell completes with choices.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, choices ...string) {
	set := func(s string) error {
		*value = T(s)
		return nil
	}
	cmd.Flags().Var(parsed{"string", set}, name, usage+": "+strings.Join(choices, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
}

// A parsed flag hands its text to set. It has no default to show.
type parsed struct {
	kind string
	set  func(string) error
}

func (v parsed) String() string     { return "" }
func (v parsed) Type() string       { return v.kind }
func (v parsed) Set(s string) error { return v.set(s) }

func timeFlag(cmd *cobra.Command, t *time.Time, name, usage string) {
	cmd.Flags().Var(parsed{"time", func(s string) (err error) {
		*t, err = wire.ParseTime(s, time.UTC)
		return err
	}}, name, usage)
}

func metadataValue(metadata *map[string]any) parsed {
	return parsed{"json", func(s string) error {
		if err := wire.Decode([]byte(s), metadata); err != nil {
			return errors.New(`want a JSON object, such as {"source": "email"}`)
		}
		return nil
	}}
}

// textOf returns the text given by --text, as arguments, or with "-" on stdin.
func (a *app) textOf(flag string, args []string) (string, error) {
	if flag != "" && len(args) > 0 {
		return "", fmt.Errorf("text: %.40q comes beside --text; put the whole text in quotes", args[0])
	}
	text := flag + strings.Join(args, " ")
	if text != "-" {
		return text, nil
	}
	b, err := io.ReadAll(io.LimitReader(a.stdin, engine.MaxTextBytes+2))
	if len(b) > engine.MaxTextBytes+1 {
		return "", fmt.Errorf("text: stdin holds more than the limit of %d bytes; shorten or split it", engine.MaxTextBytes)
	}
	return strings.TrimSuffix(string(b), "\n"), err
}
