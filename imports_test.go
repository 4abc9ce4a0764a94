package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rem-rag/remrag/"

var layers = []string{"working", "episodic", "semantic", "procedural", "graphmem"}

// rank orders the folders by who may import whom. Machinery has none, and may be used from anywhere.
func rank(path string) (folder string, rank int) {
	rest, ours := strings.CutPrefix(path, module)
	parts := strings.Split(rest, "/")
	if folder = parts[0]; folder == "internal" {
		folder = parts[1]
	}
	if ours {
		for i, folders := range [][]string{
			{"memory"}, layers, {"retrieval", "consolidation"}, {"encoder"}, {"engine"}, {"surface", "dashboard", "bench"},
		} {
			if slices.Contains(folders, folder) {
				return folder, i + 1
			}
		}
	}
	return folder, 0
}

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from, fromRank := rank(paths[0])
		for _, path := range paths[1:] {
			to, toRank := rank(path)
			switch {
			case fromRank == 0 || from == to:
			case toRank > fromRank,
				toRank == fromRank && slices.Contains(layers, from),
				from == "memory" && strings.HasPrefix(path, module):
				t.Errorf("%s depends on %s", paths[0], path)
			case from == "engine" && slices.ContainsFunc([]string{"/pgx/", "/go-redis/", "/qdrant/", "/neo4j/"}, func(driver string) bool {
				return strings.Contains(path, driver)
			}):
				t.Errorf("a program that embeds the engine would link %s", path)
			}
		}
	}
}
