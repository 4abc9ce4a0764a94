// Command surface lists what a program can rely on in remrag, one line each, and
// fails if something that a release offered has gone or changed.
//
//	go run ./tools/surface BINARY tools/surface/testdata/*.txt    # check
//	go run ./tools/surface BINARY > tools/surface/testdata/v2.txt # record a release
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

// A surface is a set of lines. More of them is no break, unless they say that a request "needs" a field.
type surface map[string]bool

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

func main() {
	log.SetFlags(0)
	source := flag.String("source", ".", "the `folder` that the binary was built from")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: surface [-source FOLDER] BINARY [RELEASE...]")
	}
	binary, released, now := flag.Arg(0), surface{}, surface{}
	for _, path := range flag.Args()[1:] {
		lines, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		for line := range strings.Lines(string(lines)) {
			released[strings.TrimSpace(line)] = true
		}
	}
	if err := errors.Join(now.addGo(*source, released), now.addLiterals(*source), now.addCommands(binary), now.addServer(binary)); err != nil {
		log.Fatal(err)
	}
	if flag.NArg() == 1 {
		fmt.Println(strings.Join(slices.Sorted(maps.Keys(now)), "\n"))
	} else if broken := breaks(released, now); len(broken) > 0 {
		log.Fatalf("A program written against a release would break:\n%s", strings.Join(broken, "\n"))
	}
}

func breaks(released, now surface) (broken []string) {
	for line := range released {
		if !now[line] && !strings.Contains(line, " needs ") {
			broken = append(broken, "gone or changed: "+line)
		}
	}
	for line := range now {
		call, field, needs := strings.Cut(line, " needs ")
		if needs && !released[line] && released[call+" takes "+field[:strings.LastIndex(field, ".")]+" object"] {
			broken = append(broken, "newly required: "+line)
		}
	}
	slices.Sort(broken)
	return broken
}
