package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

var (
	commandPattern = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
	flagPattern    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \w+)?.*?(?:\[\$(\w+)\].*)?$`)
)

// addCommands adds the command that path names, and those below it, from their help.
func (s surface) addCommands(binary string, path ...string) error {
	name := strings.Join(append([]string{"remrag"}, path...), " ")
	help, err := exec.Command(binary, append(path, "--help")...).Output()
	if err != nil {
		return fmt.Errorf("%s --help: %w", name, err)
	}
	for _, below := range s.addHelp(name, string(help)) {
		err = errors.Join(err, s.addCommands(binary, append(slices.Clip(path), below)...))
	}
	return err
}

func (s surface) addHelp(command, help string) (below []string) {
	s.add("command %s", command)
	_, help, _ = strings.Cut(help, "Usage:")
	for section := range strings.SplitSeq(help, "\n\n") {
		switch title, body, _ := strings.Cut(section, "\n"); title {
		case "", "Examples:":
		case "Aliases:":
			for alias := range strings.SplitSeq(strings.TrimSpace(body), ", ") {
				s.add("command %s is also %s", command, alias)
			}
		case "Flags:", "Global Flags:":
			for _, match := range flagPattern.FindAllStringSubmatch(body, -1) {
				flag := match[2]
				if match[3] != "" {
					flag += " VALUE"
				}
				if title == "Global Flags:" && s["flag remrag "+flag] {
					continue
				}
				for _, also := range []string{"", match[1], match[4]} {
					s.add("%s", strings.TrimSpace("flag "+command+" "+flag+" "+also))
				}
			}
		default:
			for _, match := range commandPattern.FindAllStringSubmatch(body, -1) {
				below = append(below, match[1])
			}
		}
	}
	return below
}

// A schema is the part of a JSON Schema that a caller depends on.
type schema struct {
	Ref        string `json:"$ref"`
	Type       any
	Enum       []any
	Required   []string
	Properties map[string]*schema
	Items      *schema
	OneOf      []*schema
}

type schemas map[string]*schema

// addSchema adds what a call "takes" or "gives" at path. A type that holds itself is followed once.
func (s surface) addSchema(call, verb, path string, of *schema, named schemas, within ...string) {
	if of == nil || slices.Contains(within, of.Ref) {
		return
	}
	if of.Ref != "" {
		of, within = named[strings.TrimPrefix(of.Ref, "#/components/schemas/")], append(slices.Clip(within), of.Ref)
	}
	kinds, several := of.Type.([]any)
	if !several {
		kinds = []any{cmp.Or(of.Type, "any")}
	}
	for _, kind := range append(kinds, of.Enum...) {
		if kind != "null" {
			s.add("%s %s %s %v", call, verb, path, kind)
		}
	}
	for name, property := range of.Properties {
		s.addSchema(call, verb, path+"."+name, property, named, within...)
		if verb == "takes" && slices.Contains(of.Required, name) {
			s.add("%s needs %s.%s", call, path, name)
		}
	}
	s.addSchema(call, verb, path+"[]", of.Items, named, within...)
	for _, choice := range of.OneOf {
		s.addSchema(call, verb, path, choice, named, within...)
	}
}

type body struct {
	Content map[string]struct{ Schema *schema }
}

type openAPI struct {
	Components struct{ Schemas schemas }
	Paths      map[string]map[string]struct {
		Parameters []struct {
			Name     string
			Required bool
			Schema   *schema
		}
		RequestBody body
		Responses   map[string]body
	}
}

func (s surface) addOpenAPI(document openAPI) {
	named := document.Components.Schemas
	for path, methods := range document.Paths {
		for method, op := range methods {
			call, url := strings.ToUpper(method)+" "+path, &schema{Type: "object", Properties: schemas{}}
			for _, p := range op.Parameters {
				if url.Properties[p.Name] = p.Schema; p.Required {
					url.Required = append(url.Required, p.Name)
				}
			}
			s.addSchema(call, "takes", "url", url, named)
			for _, content := range op.RequestBody.Content {
				s.addSchema(call, "takes", "body", content.Schema, named)
			}
			for _, content := range op.Responses["200"].Content {
				s.addSchema(call, "gives", "body", content.Schema, named)
			}
			for mediaType, content := range op.Responses["default"].Content {
				s.addSchema("an error", "gives", mediaType, content.Schema, named)
			}
		}
	}
}

// An offer is a tool, a resource or a prompt of MCP.
type offer struct {
	Name, URI                 string
	InputSchema, OutputSchema *schema
}

func (s surface) addOffers(kind string, offers []offer) {
	for _, o := range offers {
		call := "mcp " + kind + " " + cmp.Or(o.URI, o.Name)
		s.add("%s", call)
		s.addSchema(call, "takes", "arguments", o.InputSchema, nil)
		s.addSchema(call, "gives", "result", o.OutputSchema, nil)
	}
}

// undescribed are routes that the OpenAPI document leaves out.
var undescribed = []string{"/openapi.json", "/metrics", "/dashboard/", "/mem0/v1/ping/"}

// addServer serves an empty store, and adds what that says of itself.
func (s surface) addServer(binary string) error {
	dir, err := os.MkdirTemp("", "remrag-surface")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server := exec.Command(binary, "serve", "--port=0", "--embedder=none", "--log-format=json", "--data="+dir)
	server.Env = []string{} // none of the caller's settings
	logged, err := server.StderrPipe()
	if err = cmp.Or(err, server.Start()); err != nil {
		return err
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }() // its store is thrown away
	var listening struct{ URL string }
	for entries := json.NewDecoder(logged); listening.URL == ""; {
		if err := entries.Decode(&listening); err != nil {
			return fmt.Errorf("remrag serve did not start: %w", err)
		}
	}
	for _, path := range undescribed {
		if fetch(http.MethodGet, listening.URL+path, "", nil) == nil {
			s.add("GET %s", path)
		}
	}
	var document openAPI
	err = fetch(http.MethodGet, listening.URL+"/openapi.json", "", &document)
	s.addOpenAPI(document)
	for _, kind := range []string{"tools", "resources", "prompts"} {
		var reply struct {
			Result struct{ Tools, Resources, Prompts []offer }
		}
		err = errors.Join(err, fetch(http.MethodPost, listening.URL+"/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "`+kind+`/list"}`, &reply))
		s.addOffers(kind, slices.Concat(reply.Result.Tools, reply.Result.Resources, reply.Result.Prompts))
	}
	return err
}

func fetch(method, url, body string, out any) error {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, url, reply.Status)
	}
	if out == nil {
		return nil
	}
	return json.NewDecoder(reply.Body).Decode(out)
}
