package work

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// A Command is one program's run that does more than look.
type Command struct {
	// Name is the program with its subcommand or task, such as "npm run build".
	Name string
	// Line is how to run it again: with its folder, variables and arguments, and without pipes.
	Line    string
	Purpose memory.Purpose
	// Chore is set if it only moves files about, or works with Git.
	Chore bool
	// places are the paths among its arguments.
	places []string
}

var (
	purposes = byName(map[memory.Purpose]string{
		memory.PurposeFormat: "fmt format gofmt gofumpt goimports prettier black isort rustfmt",
		memory.PurposeLint:   "lint vet clippy eslint biome ruff flake8 pylint mypy pyright tsc typecheck staticcheck shellcheck rubocop phpstan swiftlint",
		memory.PurposeBuild:  "build compile cmake ninja xcodebuild assemble",
		memory.PurposeTest:   "test tests pytest unittest jest vitest mocha rspec phpunit tox nox ctest nextest gotestsum e2e",
		memory.PurposeCheck:  "check verify validate ci precommit",
	})
	// runners are followed by what they run, or by a further subcommand.
	runners = each.Set(strings.Fields("run exec x dlx tool compose workspace pr issue release"))
	// wrappers are left out of a command's name.
	wrappers = each.Set(strings.Fields("sudo time timeout env nice nohup command"))
	// lookers are the programs, and the subcommands of git and gh, that change nothing.
	lookers = each.Set(strings.Fields(`ls cat head tail grep egrep rg ag find fd wc echo printf pwd which type tree file stat diff sort uniq cut tr awk sed jq nl
		less du df ps lsof date sleep true false test [ export source . set exit xargs tee basename dirname realpath printenv curl wget open
		status log show blame branch remote rev-parse rev-list ls-files ls-tree merge-base describe reflog config fetch view list checks api search auth`))
	chores = each.Set(strings.Fields("git gh mkdir rm rmdir mv cp touch chmod chown ln kill pkill"))
	// subcommand is what may follow a program in a command's name.
	subcommand = regexp.MustCompile(`^[a-z][\w:-]*$`)
)

// IsStep reports whether c is part of how a task is done, as moving files about is not.
func (c Command) IsStep() bool { return !c.Chore || strings.Contains(c.Name, " ") }

// Task returns the word that says what a command does, such as "migrate", or "" for a chore.
func Task(line string) string {
	commands := Commands(line)
	if commands == nil || commands[0].Chore {
		return ""
	}
	name := path.Base(commands[0].Name[strings.LastIndex(commands[0].Name, " ")+1:])
	if runners[name] {
		return ""
	}
	return strings.TrimSuffix(name, path.Ext(name))
}

// Commands returns those of a shell's command line, in order. One that was cut short gives those before the cut.
func Commands(line string) (commands []Command) {
	if line == "" {
		return nil
	}
	parser := syntax.NewParser()
	file, err := parser.Parse(strings.NewReader(line), "")
	if cut := strings.IndexAny(line, `"'<`); err != nil && cut > 0 {
		file, err = parser.Parse(strings.NewReader(line[:cut]), "")
	}
	if err != nil {
		return nil
	}
	source := func(n syntax.Node) string { return line[n.Pos().Offset():n.End().Offset()] }
	folder := ""
	var visit func(syntax.Node) bool
	visit = func(node syntax.Node) bool {
		if pipe, is := node.(*syntax.BinaryCmd); is && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
			syntax.Walk(pipe.X, visit) // the rest only filters what it prints
			return false
		}
		call, is := node.(*syntax.CallExpr)
		if !is || len(call.Args) == 0 {
			return !is
		}
		words := each.Map(call.Args, func(w *syntax.Word) string { return source(w) })
		if words[0] == "cd" {
			folder = source(call) + " && "
		} else if len(words) == 3 && strings.HasSuffix(words[0], "sh") && (words[1] == "-c" || words[1] == "-lc") {
			commands = append(commands, Commands(words[2][1:max(1, len(words[2])-1)])...)
		} else if c := commandOf(words); c.Name != "" {
			c.Line = folder + source(call)
			commands = append(commands, c)
		}
		return false
	}
	syntax.Walk(file, visit)
	return commands
}

// commandOf names a program's run. It gives no name to one that only looks.
func commandOf(words []string) (c Command) {
	for len(words) > 1 && (wrappers[words[0]] || strings.Contains(words[0], "=") || unicode.IsDigit(rune(words[0][0]))) {
		words = words[1:]
	}
	program := path.Base(words[0])
	if lookers[program] && program == words[0] && (program != "sed" || !slices.Contains(words, "-i")) || slices.Contains(words, "--version") || slices.Contains(words, "--help") {
		return Command{}
	}
	c.Chore, c.Purpose = chores[program] || program == "sed", purposeOf(program)
	name := []string{words[0]}
	for i := 1; i < len(words) && (!c.Chore || program == "git" || program == "gh"); i++ {
		word, afterFlag := words[i], strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "=")
		script := c.Purpose == "" && !c.Chore && !afterFlag && slices.Contains([]string{".sh", ".py", ".js", ".mjs", ".ts", ".rb"}, path.Ext(word))
		purpose := purposeOf(path.Base(word))
		if word[0] == '-' || word[0] == '+' || afterFlag && words[i-1] != "-m" && (purpose == "" || c.Purpose != "" || !subcommand.MatchString(word)) {
			continue
		}
		if !script && !subcommand.MatchString(word) || c.Purpose != "" && !runners[word] && (purpose == "" || purpose == c.Purpose) {
			break
		}
		if c.Chore && lookers[word] {
			return Command{}
		}
		if words[i-1] == "-m" {
			name = append(name, "-m")
		}
		named := c.Purpose != ""
		if name = append(name, word); purpose != memory.PurposeCheck || !named {
			c.Purpose = cmp.Or(purpose, c.Purpose)
		}
		if named || !runners[word] && purpose == "" && words[i-1] != "workspace" {
			break
		}
	}
	if c.Name = strings.Join(name, " "); c.Chore || c.Name == "npm ci" {
		c.Purpose = ""
	}
	c.places = each.Where(words[1:], func(word string) bool { return word[0] != '-' && strings.Contains(word, "/") })
	return c
}

// purposeOf goes by the first part of a name that has one, as "test:ci" and "golangci-lint" do.
func purposeOf(name string) memory.Purpose {
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if purpose := purposes[part]; purpose != "" {
			return purpose
		}
	}
	return ""
}

// covers reports whether c does at least some of the work of an earlier command.
func (c Command) covers(earlier Command) bool {
	folder := func(place string) string { return path.Join("/", strings.TrimSuffix(place, "...")) }
	within := func(a, b string) bool { return strings.HasPrefix(folder(a), folder(b)) }
	return strings.Contains(" "+c.Name+" ", " "+earlier.Name+" ") && (c.places == nil || earlier.places == nil || slices.ContainsFunc(c.places, func(a string) bool {
		return slices.ContainsFunc(earlier.places, func(b string) bool { return within(a, b) || within(b, a) })
	}))
}
