package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/wire"
)

// keyVariable holds the API key that a client sends to a shared server.
const keyVariable = "REMRAG_KEY"

// A serverEntry is one MCP server in a client's configuration.
type serverEntry struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

type setupOptions struct {
	user, url string
	hooks     bool
}

func (a *app) setupCommand() *cobra.Command {
	var options setupOptions
	clients := []string{"claude-code", "claude-desktop", "cursor", "codex"}
	cmd := &cobra.Command{
		Use:   "setup CLIENT",
		Short: "Print an agent's MCP configuration: " + strings.Join(clients, ", "),
		Long: "Print the MCP configuration for " + strings.Join(clients, ", ") + ". It changes no file.\n" +
			"The settings that this command is given, such as --data, are carried into it.",
		Example:   "  remrag setup claude-code > .mcp.json\n  remrag setup codex --user ana >> ~/.codex/config.toml\n  remrag setup cursor --url https://memory.example.com",
		ValidArgs: clients,
		RunE: func(cmd *cobra.Command, args []string) error {
			client := strings.ToLower(strings.Join(args, "-"))
			if !slices.Contains(clients, client) {
				return fmt.Errorf("client: %.40q is not one that remrag knows; use one of %s", client, strings.Join(clients, ", "))
			}
			if options.user != "" && strings.TrimSpace(options.user) == "" {
				return errors.New("user: it is blank; give one, or leave the flag out")
			}
			if options.hooks && (client != "claude-code" || options.url != "") {
				return errors.New("hooks: they are for claude-code with a store on this machine; leave out --hooks")
			}
			entry, err := options.entry(cmd)
			if err != nil {
				return err
			}
			if options.hooks {
				return a.showHooks(entry)
			}
			return a.showSetup(client, entry)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.user, "user", "u", "", `whose memory (default: the key's user, or "default")`)
	flags.StringVar(&options.url, "url", "", "connect to remrag serve at this address, instead of starting a process")
	flags.BoolVar(&options.hooks, "hooks", false, "print Claude Code's hooks instead, which remember and recall without being asked")
	fromEnvironment(flags, "user")
	return cmd
}

func (o setupOptions) entry(cmd *cobra.Command) (serverEntry, error) {
	if o.url != "" {
		address, err := url.Parse(o.url)
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return serverEntry{}, errors.New("url: it is not a web address; write it like http://localhost:8000")
		}
		address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/mcp") + "/mcp"
		if query := address.Query(); o.user != "" {
			query.Set("user", o.user)
			address.RawQuery = query.Encode()
		}
		return serverEntry{URL: address.String()}, nil
	}
	command, err := ownPath()
	if err != nil {
		return serverEntry{}, fmt.Errorf("find this program's own path: %w", err)
	}
	entry := serverEntry{Command: command, Args: []string{"mcp"}}
	if o.user != "" {
		entry.Args = append(entry.Args, "--user", o.user)
	}
	entry.Env, err = givenSettings(cmd.Root().PersistentFlags())
	return entry, err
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

func (a *app) showSetup(client string, entry serverEntry) error {
	local := entry.URL == ""
	if !local {
		defer a.note("Set %s to a key from `remrag keys create`. A server without keys takes any value.", keyVariable)
	}
	switch client {
	case "claude-code":
		entry.Type = "stdio"
		if !local {
			entry.Type, entry.Headers = "http", map[string]string{"Authorization": "Bearer ${" + keyVariable + "}"}
		}
		a.note("Put this in a project's .mcp.json. For all projects, run instead:\n  claude mcp add-json --scope user remrag %s", shellQuote(toJSON(entry, "")))
	case "claude-desktop":
		if !local {
			return errors.New("url: Claude Desktop's configuration file can only start a process; leave out --url")
		}
		entry.Args = append(entry.Args, "--project=")
		a.note("Merge this into claude_desktop_config.json (Settings, Developer, Edit Config), then restart Claude Desktop.")
	case "cursor":
		if local {
			entry.Type, entry.Args = "stdio", append(entry.Args, "--folder", "${workspaceFolder}")
		} else {
			entry.Headers = map[string]string{"Authorization": "Bearer ${env:" + keyVariable + "}"}
		}
		a.note("Merge this into ~/.cursor/mcp.json, or into a project's .cursor/mcp.json.")
	case "codex":
		a.note("Add this to ~/.codex/config.toml.")
		a.say("%s", codexTable(entry))
		return nil
	}
	a.say("%s", toJSON(map[string]any{"mcpServers": map[string]any{"remrag": entry}}, "  "))
	return nil
}

// codexTable writes TOML, which reads the strings and lists that JSON writes.
func codexTable(entry serverEntry) string {
	lines := []string{"", "[mcp_servers.remrag]"}
	if entry.URL != "" {
		return strings.Join(append(lines, "url = "+toJSON(entry.URL, ""), "bearer_token_env_var = "+toJSON(keyVariable, "")), "\n")
	}
	lines = append(lines, "command = "+toJSON(entry.Command, ""), "args = "+toJSON(entry.Args, ""))
	if len(entry.Env) > 0 {
		lines = append(lines, "", "[mcp_servers.remrag.env]")
	}
	for _, name := range slices.Sorted(maps.Keys(entry.Env)) {
		lines = append(lines, name+" = "+toJSON(entry.Env[name], ""))
	}
	return strings.Join(lines, "\n")
}

func (a *app) showHooks(entry serverEntry) error {
	words := each.Map(slices.Sorted(maps.Keys(entry.Env)), func(name string) string { return name + "=" + shellQuote(entry.Env[name]) })
	for _, word := range slices.Concat([]string{filepath.ToSlash(entry.Command), "hook"}, entry.Args[1:]) {
		words = append(words, shellQuote(word))
	}
	hooks := map[string]any{}
	for _, event := range []string{"SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop"} {
		hooks[event] = []any{map[string]any{"hooks": []any{map[string]string{"type": "command", "command": strings.Join(words, " ")}}}}
	}
	a.note("Merge this into ~/.claude/settings.json, or into a project's .claude/settings.json.")
	a.say("%s", toJSON(map[string]any{"hooks": hooks}, "  "))
	return nil
}

func toJSON(v any, indent string) string {
	var b strings.Builder
	encoder := wire.NewEncoder(&b)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(v) // it is given only strings, and lists and maps of them
	return strings.TrimSuffix(b.String(), "\n")
}

// shellQuote makes s one word of a POSIX shell.
func shellQuote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
