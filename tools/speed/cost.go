package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/bench"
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
func (s store) cost(env string, args ...string) (float64, error) {
	cmd := s.command(args...)
	cmd.Env = append(cmd.Env, env)
	if out, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%s: %w: %s", args[0], err, out)
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds() * 1000, nil
}

func (s store) importCost(env string, messages []memory.Message) (float64, error) {
	var lines bytes.Buffer
	for _, m := range messages {
		if err := json.NewEncoder(&lines).Encode(m); err != nil {
			return 0, err
		}
	}
	if err := os.WriteFile(s.dir+".jsonl", lines.Bytes(), 0o600); err != nil {
		return 0, err
	}
	return s.cost(env, "import", "--wait", s.dir+".jsonl")
}

// measureCosts shows whether cost follows the work: for imports of one size and
// of ten times that, and for a sleep and a write beside 1,000 messages and beside more. A size of 0 skips its part.
func measureCosts(binary string, imported, stored int) error {
	scratch, err := os.MkdirTemp("", "remrag-speed")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if imported > 0 {
		err = compareImports(binary, scratch, imported)
	}
	if err != nil || stored == 0 {
		return err
	}
	var costs [2][]figure
	for i, n := range []int{1000, stored} {
		if costs[i], err = smallWork(store{binary, filepath.Join(scratch, fmt.Sprint("stored", i))}, n); err != nil {
			return err
		}
	}
	fmt.Printf("a new process, ms of CPU beside 1000 and %d messages, and their ratio\n", stored)
	for i, f := range costs[0] {
		printRatio(f.name, f.value, costs[1][i].value)
	}
	return nil
}

func printRatio(name string, small, large float64) {
	fmt.Printf("  %-44s %9.0f %9.0f %7.2fx\n", name, small, large, large/small)
}

func compareImports(binary, scratch string, size int) (err error) {
	fmt.Printf("import, ms of CPU for %d and %d statements, and their ratio\n", size, 10*size)
	for _, embedder := range []string{"none", "local"} {
		for kind, patterns := range [][]string{variedStatements, alikeStatements} {
			var costs [2]float64
			for i, n := range []int{size, 10 * size} {
				messages, random := make([]memory.Message, n), rand.New(rand.NewPCG(1, 1))
				for j := range messages {
					messages[j] = memory.Message{User: "u1", Time: time.Unix(1.7e9+60*int64(j), 0), Text: statement(random, patterns)}
				}
				s := store{binary, filepath.Join(scratch, fmt.Sprint(embedder, kind, n))}
				if costs[i], err = s.importCost("REMRAG_EMBEDDER="+embedder, messages); err != nil {
					return err
				}
			}
			printRatio([]string{"varied", "look-alike"}[kind]+", embedder "+embedder, costs[0], costs[1])
		}
	}
	return nil
}

// history generates messages, and makes every tenth a statement.
func history(n int, seed uint64) (*bench.Set, error) {
	set, err := bench.Generate(bench.Plan{Messages: n, Seed: seed})
	random := rand.New(rand.NewPCG(seed, 0))
	for i := 0; err == nil && i < n; i += 10 {
		set.Messages[i].Role, set.Messages[i].Action, set.Messages[i].Text = memory.RoleUser, "", statement(random, variedStatements)
	}
	return set, err
}

// smallWork fills a store and sleeps on it. It then takes the median of some rounds of storing 100 messages and sleeping again.
func smallWork(s store, messages int) ([]figure, error) {
	const rounds, plain = 5, "REMRAG_READER=plain" // as the store was read
	set, err := history(messages, 1)
	if err == nil {
		err = fill(s.dir, set, len(set.Messages))
	}
	if err == nil {
		_, err = s.cost(plain, "consolidate", "--user", "u1")
	}
	if err != nil {
		return nil, err
	}
	var writes, sleeps [rounds]float64
	for round := range rounds {
		more, err := history(100, 2+uint64(round))
		if err != nil {
			return nil, err
		}
		for i := range more.Messages {
			more.Messages[i].ID, more.Messages[i].Time = "", time.Time{}
		}
		if _, err := s.importCost(plain, more.Messages[1:]); err != nil {
			return nil, err
		}
		if writes[round], err = s.cost(plain, "ingest", "--user", "u1", "--text", more.Messages[0].Text); err != nil {
			return nil, err
		}
		if sleeps[round], err = s.cost(plain, "consolidate", "--user", "u1"); err != nil {
			return nil, err
		}
	}
	slices.Sort(writes[:])
	slices.Sort(sleeps[:])
	return []figure{{"storing one statement", writes[rounds/2]}, {"a sleep after 100 new messages", sleeps[rounds/2]}}, nil
}
