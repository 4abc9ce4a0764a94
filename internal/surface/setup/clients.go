// Package setup connects agents to remrag: it words each one's configuration,
// puts that into its files or takes it out, and says what is there.
package setup

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
)

// KeyVariable holds the API key that a client sends to a shared server.
const KeyVariable = "REMRAG_KEY"

// A Client is an agent's program, with its files for all of a user's projects.
type Client struct {
	Name, ServerFile string
	// HookFile is blank for one that has no hooks. Events are those that remrag wants of it.
	HookFile string
	Events   []string
}

// The names of the clients.
const (
	ClaudeCode    = "claude-code"
	ClaudeDesktop = "claude-desktop"
	Cursor        = "cursor"
	Codex         = "codex"
	Gemini        = "gemini"
)

// Names lists the clients.
func Names() []string { return []string{ClaudeCode, ClaudeDesktop, Cursor, Codex, Gemini} }

// Clients returns them all. Without a home folder, their files start with "~", and cannot be written.
func Clients() []Client {
	home, _ := os.UserHomeDir()
	settings, _ := os.UserConfigDir()
	home, claude := cmp.Or(home, "~"), os.Getenv("CLAUDE_CONFIG_DIR")
	codex := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
	gemini := filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini", "settings.json")
	return []Client{
		{
			ClaudeCode, filepath.Join(cmp.Or(claude, home), ".claude.json"), filepath.Join(cmp.Or(claude, filepath.Join(home, ".claude")), "settings.json"),
			[]string{"SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "PreCompact", "Stop"},
		},
		{Name: ClaudeDesktop, ServerFile: filepath.Join(cmp.Or(settings, home), "Claude", "claude_desktop_config.json")},
		{Name: Cursor, ServerFile: filepath.Join(home, ".cursor", "mcp.json")},
		{Codex, filepath.Join(codex, "config.toml"), filepath.Join(codex, "hooks.json"), []string{"SessionStart", "UserPromptSubmit", "PostToolUse", "PreCompact", "Stop"}},
		{Gemini, gemini, gemini, []string{"SessionStart", "BeforeAgent", "AfterTool", "AfterAgent"}},
	}
}

// A Launch says how to reach remrag: at URL, or else by starting Program.
type Launch struct {
	URL, Program string
	// Flags follow the subcommand.
	Flags []string
	Env   map[string]string
}

// A Server is an MCP server's entry in a client's configuration.
type Server = map[string]any

// Server returns c's entry for remrag.
func (c Client) Server(l Launch) (Server, error) {
	bearer := func(variable string) map[string]any {
		return map[string]any{"Authorization": "Bearer ${" + variable + "}"}
	}
	if l.URL != "" {
		switch c.Name {
		case ClaudeCode:
			return Server{"type": "http", "url": l.URL, "headers": bearer(KeyVariable)}, nil
		case Cursor:
			return Server{"url": l.URL, "headers": bearer("env:" + KeyVariable)}, nil
		case Codex:
			return Server{"url": l.URL, "bearer_token_env_var": KeyVariable}, nil
		case Gemini:
			return Server{"httpUrl": l.URL, "headers": bearer(KeyVariable)}, nil
		}
		return nil, errors.New("url: Claude Desktop's configuration file can only start a process; leave out --url")
	}
	env := map[string]any{}
	for name, value := range l.Env {
		env[name] = value
	}
	more := map[string][]string{ClaudeDesktop: {"--project="}, Cursor: {"--folder", "${workspaceFolder}"}}[c.Name]
	server := Server{"command": l.Program, "env": env, "args": each.Map(slices.Concat([]string{"mcp"}, l.Flags, more), func(arg string) any { return arg })}
	if c.Name == ClaudeCode || c.Name == Cursor {
		server["type"] = "stdio"
	}
	return server, nil
}

// Text returns a configuration file of c's that holds only server.
func (c Client) Text(server Server) string {
	if c.Name == Codex {
		return tomlTable(serverTable, server)
	}
	return JSON(map[string]any{"mcpServers": map[string]any{"remrag": server}}, "  ")
}

// HookCommand returns the line that a POSIX shell runs for an event.
func (l Launch) HookCommand() string {
	words := each.Map(slices.Sorted(maps.Keys(l.Env)), func(name string) string { return name + "=" + Quote(l.Env[name]) })
	return strings.Join(append(words, each.Map(append([]string{filepath.ToSlash(l.Program), "hook"}, l.Flags...), Quote)...), " ")
}

// Quote makes s one word of a POSIX shell.
func Quote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
