package cli

import (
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
