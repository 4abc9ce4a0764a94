package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/hook"
	"github.com/rem-rag/remrag/internal/surface/mcp"
	"github.com/rem-rag/remrag/internal/wire"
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
	run := &hookRun{app: a}
	cmd := &cobra.Command{
		Use: "hook", Short: "Answer a hook event of Claude Code, Codex or Gemini CLI on stdin: store the turn, and return the block",
		Long: "Hook stores prompts, tool actions and replies under the project of the working folder, and returns\n" +
			"the block at session start and with each prompt. It always exits with 0, and within its timeout.\n" +
			"`remrag setup CLIENT --write` installs it.",
		Args:              cobra.ArbitraryArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil },
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(cobra.NoArgs(cmd, args), readEnvironment(cmd.Flags())); err != nil {
				return run.reply(err)
			}
			if catchUp {
				return a.catchUp(cmd.Context(), handler.User)
			}
			run.handler, run.timeout, run.start = handler, timeout, time.Now()
			return run.reply(run.answer(cmd.Context()))
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return run.reply(err) })
	flags := cmd.Flags()
	flags.StringVarP(&handler.User, "user", "u", mcp.DefaultUser, "whose memory")
	flags.StringVar(&handler.Project, "project", "", "the project (default: that of the event's folder)")
	flags.IntVar(&handler.MaxChars, "max-chars", 0, "the block's budget, of at most 10000 (default 2000)")
	flags.DurationVar(&timeout, "timeout", 3*time.Second, "how long the agent may be kept waiting")
	flags.BoolVar(&catchUp, "catch-up", false, "instead of reading an event, do what hooks had no time for: download, encode and sleep")
	fromEnvironment(flags, "user")
	return cmd
}

// A hookRun is one event being answered.
type hookRun struct {
	*app
	handler hook.Handler
	timeout time.Duration
	start   time.Time

	// event is set once it is read, stored once nothing of it is left to store,
	// and upToDate if the user has no backlog and no sleep due.
	event            atomic.Pointer[hook.Event]
	stored, upToDate atomic.Bool
	block            atomic.Pointer[string]
}

// reply writes the block, if there is one, and tells of a failure. Claude Code shows
// any exit code but 0 as an error and hides stderr, so the user is told in the reply.
// That is spared them in the midst of the agent's work, and when there was only too little time.
func (r *hookRun) reply(failure error) error {
	event, warning := cmp.Or(r.event.Load(), new(hook.Event)), ""
	if failure != nil {
		r.note("remrag: %v", failure)
	}
	if failure != nil && !event.IsToolCall() && !errors.Is(failure, context.DeadlineExceeded) {
		warning = fmt.Sprintf("remrag's memory is not working: %v", failure)
	}
	if err := event.WriteReply(r.stdout, *cmp.Or(r.block.Load(), new(string)), warning); err != nil {
		r.note("remrag: %v", err)
	}
	return nil
}

// answer returns by the timeout, whatever is still under way. The store is safe to be left so.
func (r *hookRun) answer(ctx context.Context) (err error) {
	environment := os.Environ()
	// A download is left to the process that catches up.
	if err := os.Setenv("HF_HUB_OFFLINE", "1"); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil { // a panic's exit code would block the prompt
				done <- fmt.Errorf("panic: %v", cause)
			}
		}()
		done <- r.handle(ctx)
	}()
	select {
	case err = <-done:
	case <-time.After(r.timeout):
		err = fmt.Errorf("the hook is out of time after %s: %w", r.timeout, context.DeadlineExceeded)
	}
	late := errors.Is(err, context.DeadlineExceeded)
	switch event := r.event.Load(); {
	case event == nil || r.timeout >= catchUpTime || err != nil && !late:
	case !r.stored.Load():
		r.note("remrag: there was no time to store the turn, so it is stored in the background")
		return errors.Join(err, startAgain(environment, event, "--timeout="+catchUpTime.String()))
	case !r.upToDate.Load() && !event.IsToolCall():
		return errors.Join(err, startAgain(environment, nil, "--catch-up"))
	}
	return err
}

// within returns a context that ends once some tenths of the time are gone.
func (r *hookRun) within(ctx context.Context, tenths time.Duration) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, r.start.Add(r.timeout/10*tenths))
}

func (r *hookRun) handle(ctx context.Context) error {
	event, err := hook.Read(r.stdin)
	if err != nil || !event.Wanted() {
		return err
	}
	r.event.Store(&event)
	slow := false
	err = r.withEngine(ctx, func(e *engine.Engine) error {
		recalling, cancel := r.within(ctx, 5)
		defer cancel()
		r.handler.Engine = e
		block, failure := r.handler.Recall(recalling, event)
		if slow = failure != nil && recalling.Err() != nil; slow {
			return nil
		}
		r.block.Store(&block)
		if err := r.store(ctx, event); err != nil {
			return errors.Join(failure, err)
		}
		behind, err := e.Behind(ctx, memory.Owner{User: r.handler.User})
		r.upToDate.Store(!behind)
		return errors.Join(failure, err)
	})
	if err != nil || !slow {
		return err
	}
	// The embedder is the likely cause, and keywords still find the rules.
	r.settings.engine.Embedding.Provider = "none"
	return r.withEngine(ctx, func(e *engine.Engine) error {
		r.handler.Engine = e
		block, err := r.handler.Recall(ctx, event)
		r.block.Store(&block)
		return errors.Join(err, r.store(ctx, event))
	})
}

func (r *hookRun) store(ctx context.Context, event hook.Event) error {
	ctx, cancel := r.within(ctx, 9)
	defer cancel()
	r.stored.Store(true) // if the time runs out in the midst of it, the turn may be committed, and must not be sent again
	err := r.handler.Store(ctx, event)
	r.stored.Store(err == nil)
	return err
}

// startAgain runs this same command apart from the agent, with one more flag, and with any event on its stdin.
func startAgain(environment []string, event *hook.Event, flag string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.Command(self, append(os.Args[1:], flag)...)
	child.Env, child.SysProcAttr = environment, detached()
	stdin, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return fmt.Errorf("start `remrag hook %s`: %w", flag, err)
	}
	if event != nil {
		err = wire.NewEncoder(stdin).Encode(event)
	}
	return errors.Join(err, stdin.Close(), child.Process.Release())
}

func (a *app) catchUp(ctx context.Context, user string) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	return a.withEngine(ctx, func(e *engine.Engine) error { return e.CatchUp(ctx, memory.Owner{User: user}) })
}
