package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/memory"
)

// explainUsage has every command say how it is used when its arguments are
// wrong, and keeps the long list of settings to the root's help.
func explainUsage(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(),
		"Global Flags:\n{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}",
		"It also takes --json, --data and the other settings that `remrag --help` lists.", 1))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		explainArguments(cmd)
	}
}

func explainArguments(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		explainArguments(child)
	}
	if !cmd.Runnable() {
		// Cobra would answer a mistyped subcommand with the help, and succeed.
		cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	check := cmd.Args
	if check == nil {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		switch _, explained := errors.AsType[*memory.FieldError](err); {
		case err == nil || explained:
			return err
		case len(args) == 0:
			return fmt.Errorf("an argument is missing; write `%s`", synopsis(cmd))
		case cmd.HasSubCommands():
			return fmt.Errorf("unknown command %.40q; see `%s --help`", args[0], cmd.CommandPath())
		}
		return fmt.Errorf("the argument %.40q is one too many; write `%s`", args[len(args)-1], synopsis(cmd))
	}
}

func synopsis(cmd *cobra.Command) string { return strings.TrimSuffix(cmd.UseLine(), " [flags]") }

// withFlagName words an error about a request's field by the flag that gives it.
func withFlagName(cmd *cobra.Command, err error) string {
	if blamed, ok := errors.AsType[*memory.FieldError](err); ok {
		flag := strings.ReplaceAll(blamed.Field, "_", "-")
		if rest, leads := strings.CutPrefix(err.Error(), blamed.Field+":"); leads && cmd.Flags().Lookup(flag) != nil {
			return "--" + flag + ":" + rest
		}
	}
	return err.Error()
}
