package setup

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
)

// A Change is what is to become of remrag's part of a client's configuration.
type Change struct {
	// Server and Hook, the command for every event, are put in if they are set.
	Server Server
	Hook   string
	// Remove takes out the server and the hooks, or with HooksOnly only those.
	Remove, HooksOnly bool
}

// Apply makes a change to c's files, and keeps all else in them. It writes none unless it can read all.
func (c Client) Apply(change Change) (saved []Saved, err error) {
	files := map[string]*document{}
	edit := func(path string, fn func(*document) error) error {
		if files[path] == nil {
			if files[path], err = open(path); err != nil {
				return err
			}
		}
		if err := fn(files[path]); err != nil {
			return fmt.Errorf("%s: %w; nothing was changed, so mend it, or leave out the flag and merge what is printed", path, err)
		}
		return nil
	}
	if change.Server != nil || change.Remove && !change.HooksOnly {
		err = edit(c.ServerFile, func(d *document) error { return d.setServer(change.Server) })
	}
	if err == nil && c.HookFile != "" && (change.Hook != "" || change.Remove) {
		err = edit(c.HookFile, func(d *document) error { return d.setHooks(c.Events, change.Hook) })
	}
	if err != nil {
		return nil, err
	}
	return each.TryMap(slices.Sorted(maps.Keys(files)), func(path string) (Saved, error) { return files[path].save() })
}

// HookText returns a settings file of c's that holds only remrag's hooks.
func (c Client) HookText(command string) string {
	d := &document{text: "{}", indent: "  "}
	_ = d.setHooks(c.Events, command) // nothing is in its way
	return strings.TrimSpace(d.text)
}

func (d *document) server() Server {
	server, _ := cmp.Or(d.get("mcpServers", "remrag"), d.get("mcp_servers", "remrag")).(Server)
	return server
}

// setServer keeps what a person added to an earlier entry, such as approvals and providers' keys.
func (d *document) setServer(server Server) error {
	if old := d.server(); server != nil && old != nil {
		kept := maps.Clone(old)
		maps.DeleteFunc(kept, func(field string, _ any) bool {
			return slices.Contains([]string{"type", "command", "args", "env", "url", "httpUrl", "headers", "bearer_token_env_var"}, field)
		})
		maps.Copy(kept, server)
		oldEnv, _ := old["env"].(map[string]any)
		for name, value := range oldEnv {
			isSetting := strings.HasPrefix(name, "REMRAG_") && !strings.HasSuffix(name, "_KEY") && !strings.HasSuffix(name, "_SECRET")
			if env, isLocal := server["env"].(map[string]any); isLocal && env[name] == nil && !isSetting {
				env[name] = value
			}
		}
		server = kept
	}
	switch {
	case d.isTOML():
		return d.setTable(server)
	case server == nil:
		return d.remove("mcpServers", "remrag")
	}
	return d.put(server, "mcpServers", "remrag")
}

// ourHook matches a command that runs `remrag hook`.
var ourHook = regexp.MustCompile(`(?:remrag(?:\.exe)?['"]?|\bREMRAG_DATA=.*) hook(?: |$)`)

// A hook is one of remrag's in a client's settings.
type hook struct {
	event, command string
	group, n       int
}

func (h hook) path() []string {
	return []string{"hooks", h.event, fmt.Sprint(h.group), "hooks", fmt.Sprint(h.n)}
}

func (d *document) hooks() (found []hook) {
	events, _ := d.get("hooks").(map[string]any)
	for _, event := range slices.Sorted(maps.Keys(events)) {
		for h := (hook{event: event}); d.get(h.path()[:3]...) != nil; h.group++ {
			for h.n = 0; d.get(h.path()...) != nil; h.n++ {
				if h.command, _ = d.get(append(h.path(), "command")...).(string); ourHook.MatchString(h.command) {
					found = append(found, h)
				}
			}
		}
	}
	return found
}

// setHooks leaves one hook of remrag's for each event, or none if command is blank.
// One that is there keeps its place, by which Codex knows whether it is trusted.
func (d *document) setHooks(events []string, command string) (err error) {
	missing := each.Where(events, func(string) bool { return command != "" })
	for _, h := range slices.Backward(d.hooks()) {
		if i := slices.Index(missing, h.event); i >= 0 {
			missing, err = slices.Delete(missing, i, i+1), cmp.Or(err, d.put(command, append(h.path(), "command")...))
		} else if group := h.path()[:3]; h.n == 0 && d.get(slices.Concat(group, []string{"hooks", "1"})...) == nil {
			err = cmp.Or(err, d.remove(group...))
		} else {
			err = cmp.Or(err, d.remove(h.path()...))
		}
	}
	return cmp.Or(err, each.Try(missing, func(event string) error {
		return d.put(map[string]any{"hooks": []any{map[string]any{"type": "command", "command": command}}}, "hooks", event, "-")
	}))
}

// A Found is what a client's files hold of remrag.
type Found struct {
	Server Server
	// Commands are those of its hooks, and Missing the events that have none.
	Commands, Missing []string
	// Blocked, if set, says why the client will not run the hooks, and what to do.
	Blocked string
}

// Find reads c's files.
func (c Client) Find() (found Found, err error) {
	config, err := open(c.ServerFile)
	if err != nil {
		return found, err
	}
	if found.Server = config.server(); c.HookFile == "" {
		return found, nil
	}
	settings, err := open(c.HookFile)
	if err != nil {
		return found, err
	}
	hooks := settings.hooks()
	found.Commands = each.Distinct(each.Map(hooks, func(h hook) string { return h.command }))
	found.Missing = each.Where(c.Events, func(event string) bool {
		return !slices.ContainsFunc(hooks, func(h hook) bool { return h.event == event })
	})
	switch {
	case settings.get("disableAllHooks") == true:
		found.Blocked = "disableAllHooks is set in " + c.HookFile + "; take it out"
	case settings.get("hooksConfig", "enabled") == false:
		found.Blocked = "hooksConfig.enabled is false in " + c.HookFile + "; take it out"
	case c.Name != Codex:
	case config.get("features", "hooks") == false:
		found.Blocked = "features.hooks is false in " + c.ServerFile + "; take it out"
	case slices.ContainsFunc(hooks, func(h hook) bool {
		event := strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(h.event, "_$0"))
		return config.get("hooks", "state", fmt.Sprintf("%s:%s:%d:%d", c.HookFile, event, h.group, h.n), "trusted_hash") == nil
	}):
		found.Blocked = TrustAdvice
	}
	return found, nil
}

// TrustAdvice is the step that only a person can take.
const TrustAdvice = "Codex runs a new or changed hook only once you trust it; start codex, and do so under /hooks"
