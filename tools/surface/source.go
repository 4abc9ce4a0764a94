package main

import (
	"cmp"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
)

// addGo adds the exported API of the module in dir, but for what names an
// internal type. A type that has moved keeps its released name, if that is now an alias.
func (s surface) addGo(dir string, released surface) error {
	list := exec.Command("go", "list", "-export", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}} {{.Export}}{{end}}`, "./...")
	list.Dir, list.Stderr = dir, os.Stderr
	out, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		if pkg, file, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.Contains(pkg+"/", "/internal/") {
			exports[pkg] = file
		}
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(pkg string) (io.ReadCloser, error) { return os.Open(exports[pkg]) })
	var objects []types.Object
	a := api{s, map[types.Object]string{}}
	for name := range exports {
		pkg, err := loader.Import(name)
		if err != nil {
			return err
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				objects = append(objects, object)
				if named, ok := types.Unalias(object.Type()).(*types.Named); ok && released["go type "+qualified(object)] {
					a.names[named.Obj()] = qualified(object)
				}
			}
		}
	}
	for _, object := range objects {
		switch name := qualified(object); object := object.(type) {
		case *types.Const:
			a.add("const %s %s = %s", name, a.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			a.add("var %s %s", name, a.spell(object.Type()))
		case *types.Func:
			a.add("func %s %s", name, a.spell(object.Type()))
		case *types.TypeName:
			a.addType(name, object.Type())
		}
	}
	return nil
}

type api struct {
	lines surface
	names map[types.Object]string
}

func (a api) add(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !strings.Contains(line, "internal/") {
		a.lines["go "+line] = true
	}
}

func qualified(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return strings.TrimPrefix(object.Pkg().Path(), "github.com/rem-rag/remrag/") + "." + object.Name()
}

func (a api) addType(name string, t types.Type) {
	a.add("type %s", name)
	switch under := t.Underlying().(type) {
	case *types.Struct:
		// Only a struct that callers can fill in whole is one that they would compare.
		if open := a.addFields(name, under); open && types.Comparable(t) {
			a.add("type %s is comparable", name)
		}
	case *types.Interface:
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name())
		}
		a.add("type %s is implemented by %v", name, methods)
	default:
		a.add("type %s is %s", name, a.spell(under))
	}
	// A method of values is one of pointers too, but not the reverse.
	for receiver, t := range map[string]types.Type{name: t, "*" + name: types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				a.add("method %s.%s %s", receiver, method.Obj().Name(), a.spell(method.Type()))
			}
		}
	}
}

// addFields reports whether all the fields are exported.
func (a api) addFields(name string, t *types.Struct) (open bool) {
	open = true
	for field := range t.Fields() {
		if field.Exported() {
			a.add("field %s.%s %s", name, field.Name(), a.spell(field.Type()))
		}
		if promoted, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.addFields(name, promoted)
		}
		open = open && field.Exported()
	}
	return open
}

// spell writes a type without its parameters' names, and through any alias.
func (a api) spell(t types.Type) string {
	var parts []string
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		for argument := range t.TypeArgs().Types() {
			parts = append(parts, "["+a.spell(argument)+"]")
		}
		return cmp.Or(a.names[t.Obj()], qualified(t.Obj())) + strings.Join(parts, "")
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, a.spell(v.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	case *types.Signature:
		if t.Variadic() {
			return "func" + a.spell(t.Params()) + "... " + a.spell(t.Results())
		}
		return "func" + a.spell(t.Params()) + " " + a.spell(t.Results())
	default:
		return t.String()
	}
}

var (
	variablePattern = regexp.MustCompile(`(?:Getenv|LookupEnv)\("(REMRAG_\w+)"\)`)
	mem0Pattern     = regexp.MustCompile(`"((?:GET|POST|PUT|PATCH|DELETE) /[^"]*)":|json:"(\w+)`)
)

// addLiterals adds what only the source tells: the variables that have no flag, and
// mem0's routes and fields. A field that several requests or replies have is counted.
func (s surface) addLiterals(dir string) error {
	root, seen := os.DirFS(dir), map[string]int{}
	return fs.WalkDir(root, ".", func(file string, _ fs.DirEntry, err error) error {
		folder := path.Base(path.Dir(file))
		if err != nil || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") || strings.HasSuffix(folder, "test") || strings.HasPrefix(file, "tools/") {
			return err
		}
		text, err := fs.ReadFile(root, file)
		for _, match := range variablePattern.FindAllSubmatch(text, -1) {
			s.add("variable %s", match[1])
		}
		if folder == "mem0" {
			for _, match := range mem0Pattern.FindAllStringSubmatch(string(text), -1) {
				name := match[1] + match[2]
				seen[name]++
				s.add("mem0 %s #%d", name, seen[name])
			}
		}
		return err
	})
}
