package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/hook"
	"github.com/rem-rag/remrag/memory"
)

// catchUpTime bounds the process that a hook leaves behind.
const catchUpTime = 30 * time.Minute

func (a *app) hookCommand() *cobra.Command {
	var (
		handler hook.Handler
		timeout time.Duration
		catchUp bool
	)
	// Claude Code shows any exit code but 0 as an error, so a failure is only told.
	tell := func(err error) error {
		if err != nil {
			a.note("remrag: %v", err)
		}
		return nil
	}
	cmd := &cobra.Command{
		Use: "hook", Short: "Answer a Claude Code hook event on stdin: store the turn, and return the block",
		Long: "Hook stores prompts, tool actions and replies under the project of the working folder, and returns\n" +
			"the block at session start and with each prompt. It always exits with 0, and within its timeout.\n" +
			"`remrag setup claude-code --hooks` prints the settings that install it.",
		Args:              cobra.ArbitraryArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil },
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(cobra.NoArgs(cmd, args), readEnvironment(cmd.Flags())); err != nil {
				return tell(err)
			}
			if catchUp {
				return a.catchUp(cmd.Context(), handler.User)
			}
			return tell(a.answerHook(cmd.Context(), handler, timeout))
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return tell(err) })
	flags := cmd.Flags()
	flags.StringVarP(&handler.User, "user", "u", "default", "whose memory")
	flags.StringVar(&handler.Project, "project", "", "the project (default: that of the event's folder)")
	flags.IntVar(&handler.MaxChars, "max-chars", 0, "the block's budget (default 2000)")
	flags.DurationVar(&timeout, "timeout", 3*time.Second, "how long the agent may be kept waiting")
	flags.BoolVar(&catchUp, "catch-up", false, "instead of reading an event, do what hooks had no time for: download, encode and sleep")
	fromEnvironment(flags, "user")
	return cmd
}

// answerHook returns by the timeout, whatever is still under way. The store is safe to be left so.
func (a *app) answerHook(ctx context.Context, handler hook.Handler, timeout time.Duration) error {
	environment := os.Environ()
	// A download is left to the process that catches up.
	if err := os.Setenv("HF_HUB_OFFLINE", "1"); err != nil {
		return err
	}
	type outcome struct {
		behind bool
		err    error
	}
	var (
		deadline = time.Now().Add(timeout)
		events   = make(chan hook.Event, 1)
		done     = make(chan outcome, 1)
	)
	go func() {
		var o outcome
		defer func() {
			if r := recover(); r != nil { // a panic's exit code would block the prompt
				o.err = fmt.Errorf("panic: %v", r)
			}
			done <- o
		}()
		var event hook.Event
		if event, o.err = hook.Read(a.stdin); o.err == nil && event.Wanted() {
			events <- event
			o.behind, o.err = a.handleEvent(ctx, handler, event, deadline)
		}
	}()
	var o outcome
	select {
	case o = <-done:
	case <-time.After(timeout):
		o = outcome{true, fmt.Errorf("gave up after %s; if the turn was not stored, importing the transcript adds it", timeout)}
	}
	if o.behind && len(events) > 0 && !(<-events).IsToolCall() {
		return errors.Join(o.err, startCatchUp(environment))
	}
	return o.err
}

func (a *app) handleEvent(ctx context.Context, handler hook.Handler, event hook.Event, deadline time.Time) (behind bool, err error) {
	err = a.withEngine(ctx, func(e *engine.Engine) error {
		handler.Engine = e
		// Half of the time is kept for storing the turn.
		recalling, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
		block, failure := handler.Recall(recalling, event)
		failure = errors.Join(failure, event.WriteBlock(a.stdout, block), handler.Store(ctx, event))
		behind, err = e.Behind(ctx, memory.Owner{User: handler.User})
		if failure != nil {
			return failure
		}
		return err
	})
	return behind, err
}

// startCatchUp runs this same command with --catch-up, apart from the agent.
func startCatchUp(environment []string) error {
	self, err := os.Executable()
	if err == nil {
		child := exec.Command(self, append(os.Args[1:], "--catch-up")...)
		child.Env, child.SysProcAttr = environment, detached()
		if err = child.Start(); err == nil {
			return child.Process.Release()
		}
	}
	return fmt.Errorf("start `remrag hook --catch-up`: %w", err)
}

func (a *app) catchUp(ctx context.Context, user string) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	return a.withEngine(ctx, func(e *engine.Engine) error { return e.CatchUp(ctx, memory.Owner{User: user}) })
}
