package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/setup"
)

const dataVariable = "REMRAG_DATA"

type setupOptions struct {
	user, url            string
	hooks, write, remove bool
}

func (a *app) setupCommand() *cobra.Command {
	var options setupOptions
	clients := strings.Join(setup.Names(), ", ")
	cmd := &cobra.Command{
		Use:   "setup CLIENT",
		Short: "Print, install or remove an agent's configuration: " + clients,
		Long: "Print the MCP configuration for " + clients + ", or with --write install it and the hooks.\n" +
			"The settings that this command is given, such as --data, are carried into it.",
		Example:   "  remrag setup codex --write\n  remrag setup claude-code > .mcp.json\n  remrag setup cursor --url https://memory.example.com",
		ValidArgs: setup.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.TrimSuffix(strings.ToLower(strings.Join(args, "-")), "-cli")
			i := slices.IndexFunc(setup.Clients(), func(c setup.Client) bool { return c.Name == name })
			if i < 0 {
				return fmt.Errorf("client: %.40q is not one that remrag knows; use one of %s", name, clients)
			}
			return a.setUp(cmd, setup.Clients()[i], options)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.user, "user", "u", "", `whose memory (default: the key's user, or "default")`)
	flags.StringVar(&options.url, "url", "", "connect to remrag serve at this address, instead of starting a process")
	flags.BoolVar(&options.hooks, "hooks", false, "only the hooks, which remember and recall without being asked; --hooks=false writes none")
	flags.BoolVar(&options.write, "write", false, "put it into the client's files, keeping what is there and a backup")
	flags.BoolVar(&options.remove, "remove", false, "take it out of the client's files")
	fromEnvironment(flags, "user")
	return cmd
}

func (a *app) setUp(cmd *cobra.Command, client setup.Client, o setupOptions) error {
	hasHooks := client.HookFile != "" && o.url == ""
	switch {
	case o.user != "" && strings.TrimSpace(o.user) == "":
		return errors.New("user: it is blank; give one, or leave the flag out")
	case o.hooks && !hasHooks:
		return errors.New("hooks: they are for claude-code, codex and gemini with a store on this machine; leave out --hooks")
	case o.remove:
		return a.applySetup(client, setup.Change{Remove: true, HooksOnly: o.hooks})
	}
	launch, err := a.launch(cmd, o)
	if err != nil {
		return err
	}
	var change setup.Change
	if !o.hooks {
		if change.Server, err = client.Server(launch); err != nil {
			return err
		}
	}
	if o.hooks || hasHooks && !cmd.Flags().Changed("hooks") {
		change.Hook = launch.HookCommand()
	}
	if o.url != "" {
		defer a.note("Set %s to a key from `remrag keys create`. A server without keys takes any value.", setup.KeyVariable)
	}
	switch {
	case o.write:
		return a.applySetup(client, change)
	case o.hooks:
		a.note("Merge this into %s, or add --write to have that done.", client.HookFile)
		a.say("%s", client.HookText(change.Hook))
		return nil
	case client.Name == setup.ClaudeCode:
		a.note("Put this in a project's .mcp.json. For all projects, add --write, or run instead:\n  claude mcp add-json --scope user remrag %s", setup.Quote(setup.JSON(change.Server, "")))
	default:
		a.note("Merge this into %s, or add --write to have that done.", client.ServerFile)
	}
	a.say("%s", client.Text(change.Server))
	return nil
}

func (a *app) applySetup(client setup.Client, change setup.Change) error {
	saved, err := client.Apply(change)
	if err != nil {
		return err
	}
	err = a.print(saved, func() {
		for _, file := range saved {
			switch {
			case !file.Changed:
				a.say("%s needs no change.", file.Path)
			case file.Backup == "":
				a.say("Wrote %s.", file.Path)
			default:
				a.say("Changed %s; it was saved as %s.", file.Path, filepath.Base(file.Backup))
			}
		}
	})
	if change.Hook != "" {
		a.note("Its hooks will store your prompts, its replies and its tool calls; `remrag projects exclude` spares a project.")
	}
	if change.Hook != "" && client.Name == setup.Codex {
		a.note("%s.", setup.TrustAdvice)
	}
	if !change.Remove {
		a.note("Restart %s. `remrag doctor` says whether it all works.", client.Name)
	}
	return err
}

func (a *app) launch(cmd *cobra.Command, o setupOptions) (l setup.Launch, err error) {
	if o.url != "" {
		address, err := url.Parse(o.url)
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return l, errors.New("url: it is not a web address; write it like http://localhost:8000")
		}
		address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/mcp") + "/mcp"
		if query := address.Query(); o.user != "" {
			query.Set("user", o.user)
			address.RawQuery = query.Encode()
		}
		return setup.Launch{URL: address.String()}, nil
	}
	if l.Program, err = ownPath(); err != nil {
		return l, fmt.Errorf("find this program's own path: %w", err)
	}
	if o.user != "" {
		l.Flags = []string{"--user", o.user}
	}
	// The default folder hangs on variables that a client may not pass on.
	if l.Env, err = givenSettings(cmd.Root().PersistentFlags()); err == nil {
		l.Env[dataVariable], err = a.storeFolder()
	}
	return l, err
}

// storeFolder returns the absolute path of the embedded store.
func (a *app) storeFolder() (string, error) {
	if a.settings.engine.Dir == "" {
		return engine.DefaultDir()
	}
	return filepath.Abs(a.settings.engine.Dir)
}

// ownPath is absolute, since a desktop client does not have the shell's PATH. It
// prefers a link on the PATH to its target, which an upgrade may move.
func ownPath() (string, error) {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(path)
	}
	return os.Executable()
}

// givenSettings returns, as variables, the settings of this run that are not
// defaults. A client starts its servers elsewhere, and with few of the shell's variables.
func givenSettings(flags *pflag.FlagSet) (settings map[string]string, err error) {
	settings = map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[environmentKey] {
			value := os.Getenv(variable)
			if list, ok := flag.Value.(pflag.SliceValue); ok && flag.Changed {
				if value = strings.Join(list.GetSlice(), ","); flag.Value.Type() == "stringArray" && len(list.GetSlice()) > 1 {
					err = fmt.Errorf("%s: its variable holds one value; give the flag once", flag.Name)
				}
			} else if flag.Changed {
				value = flag.Value.String()
			}
			if value == "" {
				continue
			}
			if kind, _ := pflag.UnquoteUsage(flag); kind == "folder" || kind == "file" {
				path, failure := filepath.Abs(value)
				value, err = path, cmp.Or(err, failure)
			}
			settings[variable] = value
		}
	})
	return settings, err
}
