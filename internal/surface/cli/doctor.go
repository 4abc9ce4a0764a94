package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/surface/mcp"
	"github.com/rem-rag/remrag/internal/surface/setup"
	"github.com/rem-rag/remrag/memory"
)

// A finding is what the doctor makes of one thing. Its state is ok, note or problem.
type finding struct {
	State  string `json:"state"`
	Check  string `json:"check"`
	Detail string `json:"detail"`
}

// A diagnosis is one run of the doctor.
type diagnosis struct {
	OK       bool      `json:"ok"`
	Findings []finding `json:"findings"`
	// dir is the folder of the embedded store.
	dir string
}

const stateOK, stateNote, stateProblem = "ok", "note", "problem"

func (d *diagnosis) add(state, check, format string, args ...any) {
	d.Findings = append(d.Findings, finding{state, check, fmt.Sprintf(format, args...)})
}

func (a *app) doctorCommand() *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the store, the model and each agent's configuration, and fail if any does not work", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var d diagnosis
			if d.dir, err = a.storeFolder(); err == nil {
				err = a.withEngine(cmd.Context(), func(e *engine.Engine) error { return d.checkStore(cmd.Context(), e, user) })
			}
			if err != nil {
				d.add(stateProblem, "store", "%v", err)
			}
			before := len(d.Findings)
			for _, client := range setup.Clients() {
				d.checkClient(cmd.Context(), client)
			}
			if len(d.Findings) == before {
				d.add(stateNote, "agents", "none is connected for all projects; run `remrag setup CLIENT --write`")
			}
			problems := each.Count(d.Findings, func(f finding) bool { return f.State == stateProblem })
			d.OK = problems == 0
			err = a.print(d, func() {
				a.table(each.Map(d.Findings, func(f finding) []string { return []string{f.State, f.Check, f.Detail} }))
			})
			if err == nil && !d.OK {
				err = fmt.Errorf("found %s", count(problems, "problem"))
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&user, "user", "u", mcp.DefaultUser, "whose memory")
	fromEnvironment(cmd.Flags(), "user")
	return cmd
}

func (d *diagnosis) checkStore(ctx context.Context, e *engine.Engine, user string) error {
	stats, err := e.Stats(ctx, memory.Scope{User: user})
	if err != nil {
		return err
	}
	d.add(stateOK, "store", "%s; %q has %s", d.dir, user, count(stats.Messages, "message"))
	if stats.Pending > 0 {
		d.add(stateNote, "backlog", "%d wait to be encoded; `remrag hook --catch-up` does that now", stats.Pending)
	}
	if stats.LanguageAdvice != "" {
		d.add(stateNote, "language", "%s", stats.LanguageAdvice)
	}
	parts := e.Health(ctx).Parts
	if embedder := e.Embedder(); embedder != nil {
		if _, err := embedder.EmbedQuery(ctx, "hello"); err != nil {
			parts["embedder"] = "it fails, so recall is by keyword: " + err.Error()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		switch state := parts[name]; state {
		case "ok":
			d.add(stateOK, name, "works")
		case "none", "plain":
			d.add(stateNote, name, "%s, as the settings ask", state)
		default:
			d.add(stateProblem, name, "%s", state)
		}
	}
	access := e.Access()
	access.ReadOnly = true
	project, err := e.As(access).ProjectAt(ctx, user, "")
	excluded, excludedErr := e.ProjectExcluded(ctx, memory.ProjectRef{User: user, Project: project})
	memoryIs, switchErr := e.MemorySwitch(ctx, memory.Owner{User: user})
	switch err = cmp.Or(err, excludedErr, switchErr); {
	case err != nil:
	case !*memoryIs.On:
		d.add(stateNote, "memory", "it is off; `remrag memory --user %s on` undoes that", setup.Quote(user))
	case excluded:
		d.add(stateNote, "project", "%s is excluded; `remrag projects include` undoes that", project)
	default:
		d.add(stateOK, "project", "this folder's is %s", cmp.Or(project, "none, so what is said here holds everywhere"))
	}
	return err
}

func (d *diagnosis) checkClient(ctx context.Context, client setup.Client) {
	found, err := client.Find()
	again := "run `remrag setup " + client.Name + " --write`"
	if err != nil {
		d.add(stateProblem, client.Name, "%v", err)
		return
	}
	if check := client.Name + " MCP"; found.Server != nil {
		env, _ := found.Server["env"].(map[string]any)
		program, isLocal := found.Server["command"].(string)
		switch _, err := exec.LookPath(program); {
		case !isLocal:
			d.add(stateNote, check, "it connects to a server, which was not tried")
		case err != nil:
			d.add(stateProblem, check, "%v; %s", err, again)
		case env[dataVariable] != nil && env[dataVariable] != d.dir:
			d.add(stateNote, check, "it opens another store, %v", env[dataVariable])
		default:
			d.add(stateOK, check, "in %s", client.ServerFile)
		}
	}
	check := client.Name + " hooks"
	switch {
	case client.HookFile == "" || found.Commands == nil && found.Server == nil:
		return
	case found.Commands == nil:
		d.add(stateNote, check, "there are none, so it remembers only what the model asks it to; %s", again)
	case found.Missing != nil:
		d.add(stateProblem, check, "there is none for %s; %s", strings.Join(found.Missing, ", "), again)
	case found.Blocked != "":
		d.add(stateProblem, check, "%s", found.Blocked)
	}
	for _, command := range found.Commands {
		switch failure := tryHook(ctx, command); {
		case failure != "":
			d.add(stateProblem, check, "their command fails: %s; %s", failure, again)
		case strings.Contains(command, dataVariable+"=") && !strings.Contains(command, dataVariable+"="+setup.Quote(d.dir)+" "):
			d.add(stateNote, check, "their command works, but opens another store: %s", client.HookFile)
		default:
			d.add(stateOK, check, "their command works, in %s", client.HookFile)
		}
	}
}

// tryHook runs a hook's command on an event that stores nothing, and returns what went wrong.
func tryHook(ctx context.Context, command string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", command)
	shell.Stdin = strings.NewReader(`{"hook_event_name": "SessionEnd", "cwd": "/"}`)
	var complaint strings.Builder
	shell.Stderr = &complaint
	out, err := shell.Output()
	if err != nil {
		return cmp.Or(strings.TrimSpace(complaint.String()), err.Error())
	}
	var reply struct{ SystemMessage string }
	_ = json.Unmarshal(out, &reply) // one that went well prints nothing
	return reply.SystemMessage
}
