package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/wire"
)

const byteOrderMark = "\uFEFF"

// A document is a client's file in TOML, or in JSON that may have comments. Edits keep those, and its order.
type document struct {
	path, original string
	// text has no byte order mark, and its lines end in \n. tree is what it says.
	text, indent string
	tree         map[string]any
	edited       bool
}

// open reads a file, which need not exist.
func open(path string) (*document, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !utf8.Valid(data) || bytes.ContainsRune(data, 0) {
		return nil, fmt.Errorf("%s: it is not UTF-8; save it so", path)
	}
	d := &document{path: path, original: string(data), indent: "  "}
	text := strings.ReplaceAll(strings.TrimPrefix(d.original, byteOrderMark), "\r\n", "\n")
	if strings.TrimSpace(text) == "" && !d.isTOML() {
		text = "{}"
	}
	if indented := regexp.MustCompile(`\n([ \t]+)"`).FindStringSubmatch(text); indented != nil {
		d.indent = indented[1]
	}
	if err := d.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w; mend it first", path, err)
	}
	return d, nil
}

func (d *document) isTOML() bool { return filepath.Ext(d.path) == ".toml" }

func (d *document) parse(text string) error {
	if d.text, d.tree = text, nil; d.isTOML() {
		return toml.Unmarshal([]byte(text), &d.tree)
	}
	standard, err := hujson.Standardize([]byte(text))
	if err != nil {
		return err
	}
	return json.Unmarshal(standard, &d.tree)
}

// get returns the value that some names and indexes lead to, or nil.
func (d *document) get(path ...string) (value any) {
	value = d.tree
	for _, step := range path {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		value = object[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		}
	}
	return value
}

// put sets a value in JSON, with whatever it needs around it. The step "-" appends to a list.
func (d *document) put(value any, path ...string) error {
	parent, last := path[:len(path)-1], path[len(path)-1]
	switch {
	case reflect.DeepEqual(d.get(path...), value):
		return nil
	case len(parent) == 0 || d.get(parent...) != nil:
		return d.patch("add", path, value)
	case last == "-":
		return d.put([]any{value}, parent...)
	}
	return d.put(map[string]any{last: value}, parent...)
}

// remove takes a value out of JSON, and then whatever that leaves empty.
func (d *document) remove(path ...string) error {
	if d.get(path...) == nil {
		return nil
	}
	parent := path[:len(path)-1]
	if err := d.patch("remove", path, nil); err != nil || len(parent) == 0 || reflect.ValueOf(d.get(parent...)).Len() > 0 {
		return err
	}
	return d.remove(parent...)
}

func (d *document) patch(op string, path []string, value any) error {
	root, err := hujson.Parse([]byte(d.text))
	if err != nil {
		return err
	}
	pointer := ""
	for _, step := range path {
		pointer += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(step)
	}
	if err := root.Patch([]byte(JSON([]any{map[string]any{"op": op, "path": pointer, "value": value}}, ""))); err != nil {
		return fmt.Errorf("%s cannot be set: %w", pointer, err)
	}
	text, indented := root.Pack(), new(bytes.Buffer)
	if json.Indent(indented, bytes.TrimSpace(text), "", d.indent) == nil { // one with comments stays as it is laid out
		text = append(indented.Bytes(), '\n')
	}
	d.edited = true
	return d.parse(string(text))
}

const serverTable = "mcp_servers.remrag"

var ourHeader = regexp.MustCompile(`^\s*\[\s*mcp_servers\s*\.\s*(?:remrag|"remrag"|'remrag')\s*[.\]]`)

// setTable replaces remrag's tables in TOML by their lines, and then checks that nothing else has changed.
func (d *document) setTable(server Server) error {
	if reflect.DeepEqual(d.server(), server) {
		return nil
	}
	var text string
	ours := false
	for line := range strings.Lines(d.text) {
		trimmed := strings.TrimSpace(line)
		if strings.HasPrefix(trimmed, "[") {
			if ours && !ourHeader.MatchString(line) {
				text += "\n"
			}
			if ours = ourHeader.MatchString(line); ours && strings.HasSuffix("\n"+text, "\n\n") {
				text = text[:len(text)-1]
			}
		}
		if !ours || strings.HasPrefix(trimmed, "#") {
			text += line
		}
	}
	if server != nil {
		text += tomlTable(serverTable, server) + "\n"
	}
	others := func() string {
		all := map[string]any{}
		servers, _ := d.get("mcp_servers").(map[string]any)
		maps.Copy(all, d.tree)
		all["mcp_servers"] = maps.Clone(servers)
		delete(all["mcp_servers"].(map[string]any), "remrag")
		return fmt.Sprint(all)
	}
	before := others()
	if d.edited = true; d.parse(text) != nil || others() != before || (d.server() == nil) != (server == nil) {
		return errors.New("its MCP servers are not all written as [mcp_servers.NAME] tables")
	}
	return nil
}

// tomlTable writes TOML, which reads the strings and lists that JSON writes.
func tomlTable(name string, fields map[string]any) string {
	text, tables := "\n["+name+"]", ""
	for _, field := range each.AppendNew([]string{"command", "url"}, slices.Sorted(maps.Keys(fields))...) {
		key := field
		if !regexp.MustCompile(`^[\w-]+$`).MatchString(key) {
			key = JSON(key, "")
		}
		if table, isTable := fields[field].(map[string]any); isTable {
			tables += "\n" + tomlTable(name+"."+key, table)
		} else if fields[field] != nil {
			text += "\n" + key + " = " + JSON(fields[field], "")
		}
	}
	return text + tables
}

// JSON writes plain values.
func JSON(v any, indent string) string {
	var b strings.Builder
	encoder := wire.NewEncoder(&b)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(v) // it is given only what JSON or TOML held
	return strings.TrimSuffix(b.String(), "\n")
}

// Saved says what became of a file.
type Saved struct {
	Path    string `json:"path"`
	Changed bool   `json:"changed"`
	// Backup holds what it was, if it was anything.
	Backup string `json:"backup,omitempty"`
}

// save replaces the file at one stroke. It keeps its mode, its line endings, and any link to it.
func (d *document) save() (saved Saved, err error) {
	if saved = (Saved{Path: d.path, Changed: d.edited}); !d.edited {
		return saved, nil
	}
	if strings.HasPrefix(d.path, "~") {
		return saved, errors.New("there is no home folder to write to; set HOME")
	}
	text, target, mode := d.text, d.path, fs.FileMode(0o600)
	if strings.Contains(d.original, "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if strings.HasPrefix(d.original, byteOrderMark) {
		text = byteOrderMark + text
	}
	if info, err := os.Stat(d.path); err == nil {
		if target, err = filepath.EvalSymlinks(d.path); err == nil {
			saved.Backup, err = writeBeside(d.path, ".bak", d.original, mode)
		}
		if mode = info.Mode().Perm(); err != nil {
			return saved, err
		}
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return saved, err
	}
	next, err := writeBeside(target, ".new", text, mode)
	if err == nil {
		err = os.Rename(next, target)
	}
	return saved, err
}

// writeBeside writes a new file named after another, and returns its path.
func writeBeside(path, ending, text string, mode fs.FileMode) (string, error) {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s.remrag-%d%s", path, n, ending)
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = file.WriteString(text)
		return name, cmp.Or(err, file.Sync(), file.Close())
	}
}
