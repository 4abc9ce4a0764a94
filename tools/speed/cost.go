package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/rem-rag/remrag/memory"
)

// Statements are made from these, with an invented word for each star.
var (
	variedStatements = []string{
		"I like * tea.", "My friend * lives in *.", "I work at *.", "I live in *.", "I bought a * bike.", "My sister * teaches *.",
		"I prefer * over *.", "We decided to use * for the * service.", "I no longer use *.", "I play the * on Mondays.",
	}
	alikeStatements = []string{"I keep a red * in *.", "I like the * from the shop in *."}
)

func statement(random *rand.Rand, patterns []string) string {
	said := patterns[random.IntN(len(patterns))]
	for strings.Contains(said, "*") {
		word := []byte{"BDGKLMNPRSTVZ"[random.IntN(13)]}
		for range 3 {
			word = append(word, "aeiou"[random.IntN(5)], "bdgklmnprstvz"[random.IntN(13)])
		}
		said = strings.Replace(said, "*", string(word), 1)
	}
	return said
}

// cost runs the binary, and returns the milliseconds of CPU that it took.
func (s store) cost(args ...string) (float64, error) {
	cmd := s.command(args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%s: %w: %s", args[0], err, out)
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds() * 1000, nil
}

func jsonLines(messages []memory.Message) []byte {
	var lines bytes.Buffer
	for _, m := range messages {
		_ = json.NewEncoder(&lines).Encode(m) // a generated message always encodes
	}
	return lines.Bytes()
}

func (s store) importCost(messages []memory.Message, flags ...string) (float64, error) {
	path := s.dir + ".jsonl"
	if err := os.WriteFile(path, jsonLines(messages), 0o600); err != nil {
		return 0, err
	}
	return s.cost(append([]string{"import", path}, flags...)...)
}

// measureImports compares the cost of importing some statements with that of ten times as many. The model is given half.
func measureImports(scratch store, size int) (err error) {
	fmt.Println("import, ms of CPU for some statements and for ten times as many, and their ratio")
	for _, run := range []struct {
		name, embedder string
		patterns       []string
		size           int
	}{{"varied", "none", variedStatements, size}, {"look-alike", "none", alikeStatements, size}, {"varied", "local", variedStatements, size / 2}} {
		var costs [2]float64
		for i, n := range []int{run.size, 10 * run.size} {
			messages, random := make([]memory.Message, n), rand.New(rand.NewPCG(1, 1))
			for j := range messages {
				messages[j] = memory.Message{User: "u1", Time: time.Unix(1.7e9+60*int64(j), 0), Text: statement(random, run.patterns)}
			}
			if costs[i], err = scratch.in(run.name, run.embedder, n).importCost(messages, "--wait", "--embedder", run.embedder); err != nil {
				return err
			}
		}
		fmt.Printf("  %-44s %9.0f %9.0f %7.2fx\n", fmt.Sprintf("%d %s, embedder %s", run.size, run.name, run.embedder), costs[0], costs[1], costs[1]/costs[0])
	}
	return nil
}
